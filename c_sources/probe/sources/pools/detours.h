/* Sends a library's calls of a function through the probe, by changing the library's table of imports. */
#ifndef LEAKCOV_DETOURS_H
#define LEAKCOV_DETOURS_H

#include <stdbool.h>
#include <stdint.h>

#include "methods.h"

/* A list of these ends with an empty one. Patterns are read by fnmatch, with its extensions. */
struct detour {
    const char *library;  /* a pattern of the caller's file name */
    bool with_dependents; /* libraries that are linked against it are callers too */
    const char *symbol;   /* a pattern of the function's mangled name */
    void *replacement;
    void *original;       /* NULL, or points to a function pointer that is set before the replacement can be called */
};

extern const struct detour TORCH_DETOURS[], RMM_DETOURS[], OPENACC_DETOURS[], HEAP_DETOURS[];

enum { DETOUR_LISTS = 4 };

struct detour_plan {
    const struct detour *lists[DETOUR_LISTS];
    const struct method *methods;
    void (*patched)(const char *file_name, void *library);
};

/* Looks at libraries that were loaded since the last call. It takes the loader's lock. */
void detours_update(const struct detour_plan *plan);
/* Whether this code is in one of the list's callers. */
bool detours_apply_at(const struct detour *list, uintptr_t code);

#endif
