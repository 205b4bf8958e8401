/* Beside an auditor, a loader up to glibc 2.31 calls the program's allocator before libc has started, and jemalloc then
 * crashes or hangs. So the loader keeps its own allocator for that one call, and gets the program's right after it. */
#include "early_malloc.h"

#include "bare.h"
#include "imports.h"

static struct function {
    const char *name;
    void *programs; /* the first definition, which is the one that counts */
    bool is_libcs;
    void **frozen_slot;
} functions[] = {{.name = "malloc"}, {.name = "calloc"}};

enum { FUNCTIONS = sizeof functions / sizeof *functions };
static const struct link_map *loader;
static bool has_started;

void early_malloc_consider(const struct link_map *object, const char *name)
{
    if (has_started)
        return;
    if (!loader && export_of(object, "_dl_debug_state"))
        loader = object;
    for (struct function *each = functions; each < functions + FUNCTIONS; each++) {
        if (object != loader && !each->programs) {
            each->programs = export_of(object, each->name);
            each->is_libcs = after(name, "libc.so");
        }
        if (loader && each->programs && !each->is_libcs && !each->frozen_slot)
            each->frozen_slot = import_freeze(loader, each->name);
    }
}

void early_malloc_finish(void)
{
    if (has_started)
        return;
    has_started = true;
    for (struct function *each = functions; each < functions + FUNCTIONS; each++)
        if (each->frozen_slot)
            import_replace(each->frozen_slot, each->programs);
}
