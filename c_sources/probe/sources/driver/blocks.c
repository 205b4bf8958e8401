/* Plain blocks and handles. */
#include "decode.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "driver.h"

void created_handle(struct call *call)
{
    struct entry *handle = call_allocated(call, call->hook->kind, *ARGUMENT(call, uint64_t *, a), 0, false);
    call->payer = handle && handle->traits & PRICED ? handle : NULL;
}

void created_texture(struct call *call)
{
    created_handle(call);
    const handle_t *resource = &ARGUMENT(call, struct resource *, b)->address_or_array;
    track_refer(call->payer, EVERY_PLACE, resource, sizeof *resource);
}

void allocated_block(struct call *call)
{
    enum kind_id kind = call->hook->kind;
    call_allocated(call, kind, *ARGUMENT(call, uint64_t *, a), ARGUMENT(call, int64_t, b), kind == KIND_PINNED);
}

void allocated_pitched(struct call *call)
{
    int64_t bytes = *ARGUMENT(call, int64_t *, b) * ARGUMENT(call, int64_t, c);
    call_allocated(call, KIND_DEVICE, *ARGUMENT(call, uint64_t *, a), bytes, false);
}

void registered(struct call *call)
{
    call_allocated(call, KIND_REGISTERED, ARGUMENT(call, uint64_t, a), ARGUMENT(call, int64_t, b), true);
}

/* Opening a handle again gives the same address, and needs one more close. */
void opened_ipc(struct call *call)
{
    handle_t address = *ARGUMENT(call, handle_t *, a), base;
    size_t bytes = 0;
    struct entry *open = track_find(KINDS[KIND_IPC], address);
    if (open)
        ADD(open->references, 1);
    else
        call_allocated(call, KIND_IPC, address,
                       DRIVER(cuMemGetAddressRange_v2, &base, &bytes, address) ? (int64_t)bytes : 0, false);
}

/* A managed page is in the host's page table from when the host touches it until the GPU does. */
static bool host_has_a_page(const struct entry *block)
{
    unsigned char resident[1024];
    uint64_t page = (uint64_t)getpagesize(), end = block->key + (uint64_t)block->bytes;
    for (uint64_t at = block->key / page * page; at < end; at += page * sizeof resident) {
        uint64_t pages = MIN((end - at + page - 1) / page, sizeof resident);
        if (mincore((void *)at, pages * page, resident))
            return false;
        for (uint64_t i = 0; i < pages; i++)
            if (resident[i] & 1)
                return true;
    }
    return false;
}

static bool is_managed(const struct entry *entry)
{
    return !strcmp(track_site_of(entry)->kind, KINDS[KIND_MANAGED].name);
}

void take(struct call *call)
{
    call->taken = track_take(KINDS[call->hook->kind], ARGUMENT(call, uint64_t, a));
    if (call->taken && is_managed(call->taken) && host_has_a_page(call->taken))
        track_lose_sight(call->taken); /* no call shows when the host last read it */
}

/* An entry that is still in `taken` when the call ends is put back. */
void dropped(struct call *call)
{
    if (call->taken && ADD(call->taken->references, -1) == 0) {
        call_freed(call, call->taken);
        call->taken = NULL;
    }
}
