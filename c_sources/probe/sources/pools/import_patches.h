/* Sends a library's calls of a function through the probe, by changing the library's table of imports. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "methods.h"

/* A list of these ends with an empty one. Patterns are read by fnmatch, with its extensions. */
struct patch {
    const char *library;  /* a pattern of the caller's file name */
    bool with_dependents; /* libraries that are linked against it are callers too */
    const char *symbol;   /* a pattern of the function's mangled name */
    void *replacement;
    void *original; /* NULL, or points to a function pointer that is set before the replacement can be called */
};

extern const struct patch TORCH_PATCHES[], RMM_PATCHES[], OPENACC_PATCHES[], HEAP_PATCHES[];

enum { PATCH_LISTS = 4 };

struct patch_plan {
    const struct patch *lists[PATCH_LISTS];
    const struct method *methods;
    void (*patched)(const char *file_name, void *library);
};

/* Looks at libraries that were loaded since the last call. It takes the loader's lock. */
void patches_update(const struct patch_plan *plan);
/* Whether this code is in one of the list's callers. */
bool patches_apply_at(const struct patch *list, uintptr_t code);
