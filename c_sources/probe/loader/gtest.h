/* Has an unmodified GoogleTest program write the journal of its tests. */
#pragma once

#include <link.h>

/* Without a folder for the journal, nothing is changed. */
void gtest_start(const char *folder);
/* For each object, as it is loaded. */
void gtest_consider(const struct link_map *object, const char *file_name);
/* When the program's first objects have been relocated, and before their constructors run. */
void gtest_prepare(void);
