/* Stream-ordered allocation, and the pools behind it. */
#include "decode.h"

#include "driver.h"
#include "meters.h"

enum home { ON_DEVICE, IN_HOST_MEMORY, IN_MANAGED_MEMORY };

/* Only a device's pools are in the meters. Host, NUMA and managed ones are noted, to class their blocks. */
static void note_home(struct call *call, handle_t pool, int type, const struct location *location)
{
    enum home home = type == ALLOCATION_MANAGED ? IN_MANAGED_MEMORY
                     : device_at(location) >= 0 ? ON_DEVICE
                                                : IN_HOST_MEMORY;
    struct entry *old = track_take(KINDS[KIND_POOL_HOME], pool);
    if (old)
        track_freed(old);
    if (home != ON_DEVICE)
        track_allocated(call_site(call), KINDS[KIND_POOL_HOME], (struct entry){.key = pool, .bytes = home});
}

static void note_allocated(struct call *call, handle_t pool)
{
    handle_t address = *ARGUMENT(call, handle_t *, a);
    int64_t bytes = ARGUMENT(call, int64_t, b);
    const struct entry *noted = pool ? track_find(KINDS[KIND_POOL_HOME], pool) : NULL;
    enum home home = noted ? (enum home)noted->bytes : ON_DEVICE;
    if (is_capturing(call, ARGUMENT(call, handle_t, c))) {
        graph_plan(call, address, bytes, home == IN_HOST_MEMORY);
        return;
    }
    /* The memory is on its pool's device, or else on its stream's, whichever is current. */
    const struct entry *created = pool && home == ON_DEVICE ? track_find(KINDS[KIND_POOL], pool) : NULL;
    call_is_for(call, created ? created->device : meters_device_of_stream(ARGUMENT(call, handle_t, c), call->context));
    enum kind_id kind = home == IN_MANAGED_MEMORY ? KIND_POOLED_MANAGED : KIND_POOLED;
    if (!call_allocated(call, kind, address, bytes, home == IN_HOST_MEMORY) || home != ON_DEVICE || !call->fresh)
        return;
    if (pool || DRIVER(cuDeviceGetMemPool, &pool, call->device))
        meters_watch_pool(pool);
}

void allocated_async(struct call *call)
{
    note_allocated(call, 0);
}

void allocated_from_pool(struct call *call)
{
    note_allocated(call, call->words[2]);
}

/* A captured free happens when its graph is launched. */
void take_async(struct call *call)
{
    if (!is_capturing(call, ARGUMENT(call, handle_t, b)))
        take(call);
}

void created_pool(struct call *call)
{
    handle_t pool = *ARGUMENT(call, handle_t *, a);
    const struct placement *place = ARGUMENT(call, struct placement *, b);
    call_is_for(call, device_at(&place->location));
    call_allocated(call, KIND_POOL, pool, 0, false);
    note_home(call, pool, place->type, &place->location);
    if (!track_find(KINDS[KIND_POOL_HOME], pool))
        meters_watch_pool(pool);
}

void found_pool(struct call *call)
{
    note_home(call, *ARGUMENT(call, handle_t *, a), ARGUMENT(call, int, c), ARGUMENT(call, struct location *, b));
}

void take_pool(struct call *call)
{
    take(call);
    if (call->taken)
        meters_forget_pool(ARGUMENT(call, handle_t, a));
}
