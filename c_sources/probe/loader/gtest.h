/* Has an unmodified GoogleTest program write the journal of its tests. */
#pragma once

#include <link.h>
#include <stdbool.h>

/* Without a folder for the journal, nothing is changed. */
void gtest_start(const char *folder);
/* Whether this object, which has just been loaded, may hold GoogleTest. */
bool gtest_may_be_in(const struct link_map *object, const char *file_name);
bool gtest_is_expected(void);
/* What a function of libc is to be bound to. */
uintptr_t gtest_bind(const char *name, uintptr_t function, bool from_tests);
