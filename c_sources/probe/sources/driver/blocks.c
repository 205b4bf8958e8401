/* Plain blocks and handles. */
#include "decode.h"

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

void take(struct call *call)
{
    call->taken = track_take(KINDS[call->hook->kind], ARGUMENT(call, uint64_t, a));
}

/* An entry that is still in `taken` when the call ends is put back. */
void dropped(struct call *call)
{
    if (call->taken && ADD(call->taken->references, -1) == 0) {
        call_freed(call, call->taken);
        call->taken = NULL;
    }
}
