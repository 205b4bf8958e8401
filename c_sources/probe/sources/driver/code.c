/* With lazy loading, a module takes its memory when something in it is first used. To charge that
 * to the module, each kernel, function and module that is looked up is tied to what it came from. */
#include <pthread.h>
#include <stdlib.h>

#include "decode.h"
#include "driver.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

struct entry *code_part(handle_t code)
{
    struct entry *part = track_find(KINDS[KIND_CODE_PART], code);
    return part && LOAD(part->target->state) == LIVE ? part : NULL;
}

static struct entry *whole_of(uint64_t code)
{
    struct entry *whole = track_find(KINDS[KIND_MODULE], code) ?: track_find(KINDS[KIND_LIBRARY], code);
    struct entry *part = whole ? NULL : code_part(code);
    return part ? part->target : whole;
}

void uses_code(struct call *call)
{
    if (call->metered)
        call->payer = whole_of(ARGUMENT(call, uint64_t, a));
}

/* A module's function was loaded when it was looked up, so what its launch takes is the context's. */
void launches_code(struct call *call)
{
    struct entry *whole = call->metered ? whole_of(ARGUMENT(call, uint64_t, a)) : NULL;
    call->payer = whole && whole->keys == KINDS[KIND_LIBRARY].keys ? whole : NULL;
}

/* A part's `bytes` say whether it is a library's kernel, which is the only part that outlives its context. */
static void tie(struct call *call, bool is_kernel)
{
    uint64_t key = *ARGUMENT(call, uint64_t *, b);
    pthread_mutex_lock(&lock);
    struct entry *whole = whole_of(ARGUMENT(call, uint64_t, a));
    if (whole && whole_of(key) != whole) {
        struct entry part = {.key = key,
                             .bytes = is_kernel,
                             .target = whole,
                             .sibling = whole->sibling,
                             .context = is_kernel ? 0 : call->context};
        struct entry *allocated = track_allocated(track_site_of(whole), KINDS[KIND_CODE_PART], part);
        track_place(allocated, 0, 0);
        whole->sibling = allocated ?: whole->sibling;
    }
    pthread_mutex_unlock(&lock);
}

/* Some libraries look their function up again before each launch. */
void found_part(struct call *call)
{
    if (!call->repeats)
        tie(call, false);
}

void found_kernel(struct call *call)
{
    tie(call, true);
}

const char *kernel_name(handle_t code)
{
    const struct entry *part = track_find(KINDS[KIND_CODE_PART], code);
    const char *name = NULL;
    bool named = part && (part->bytes ? DRIVER(cuKernelGetName, &name, code) : DRIVER(cuFuncGetName, &name, code));
    return named ? name : NULL;
}

void forget_parts(struct entry *whole)
{
    pthread_mutex_lock(&lock);
    while (whole->sibling) {
        struct entry *part = whole->sibling;
        whole->sibling = part->sibling;
        track_unlink(part);
        free(part->notes);
        track_freed(part);
    }
    pthread_mutex_unlock(&lock);
}
