/* Calls that the driver refused. */
#include "decode.h"

#include "meters.h"

void ran_out(struct call *call)
{
    void (*decoder)(struct call *) = call->hook->after;
    bool sized = decoder == allocated_block || decoder == allocated_async || decoder == allocated_from_pool ||
                 decoder == vmm_created;
    if (decoder == vmm_created)
        call_is_for(call, device_at(&ARGUMENT(call, struct placement *, c)->location));
    if (decoder == allocated_async)
        call_is_for(call, meters_device_of_stream(ARGUMENT(call, handle_t, c), call->context));
    meters_out_of_memory(call_site(call), sized ? ARGUMENT(call, int64_t, b) : 0, 0);
}

/* After an invalid value. A block that is live, but was given to the wrong call, may be tried with the next. */
void note_if_bad_free(struct call *call)
{
    struct kind kind = KINDS[call->hook->kind];
    bool frees_an_address = call->hook->after == dropped && kind.keys == KINDS[KIND_DEVICE].keys;
    uint64_t address = ARGUMENT(call, uint64_t, a);
    if (frees_an_address && address && !call->taken && !track_find(kind, address) && call_site(call))
        ADD(call->site->bad_frees, 1);
}
