#pragma once

#include <link.h>

/* For each object that is loaded, in order. */
void early_malloc_consider(const struct link_map *object, const char *name);
/* Once the program's libraries are relocated. */
void early_malloc_finish(void);
