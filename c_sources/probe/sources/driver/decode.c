/* Plain blocks and handles, and what all decoders share. */
#include "decode.h"

#include "driver.h"
#include "meters.h"

void call_is_for(struct call *call, int device)
{
    call->device = device < 0 ? DEVICE_UNKNOWN : device;
    call->has_device = true;
}

struct account *call_account_as(struct call *call, struct kind kind)
{
    if (kind.traits & IN_METER && is_any_stream_capturing())
        kind.traits |= CAPTURED;
    if (!call->has_device)
        call_is_for(call, meters_device_of(call->context));
    if (!call->account)
        call->account = track_account(NULL, &(struct request){call->hook->name, call->hook->cause, NULL, kind, call->device});
    return call->account;
}

/* A call that releases something has an account too, for the meter, but holds nothing in it. */
struct account *call_account(struct call *call)
{
    return call_account_as(call, KINDS[call->hook->before ? KIND_NONE : call->hook->kind]);
}

/* A kernel is given a block's address, and a texture's handle. Other handles are named only by calls. */
static void place(struct entry *entry, enum kind_id id)
{
    switch (id) {
    case KIND_CONTEXT: case KIND_GREEN_CONTEXT: case KIND_POOL: case KIND_EXTERNAL:
        break; /* these are used without being named */
    case KIND_VMM: case KIND_IMPORTED: case KIND_STREAM: case KIND_EVENT: case KIND_MODULE: case KIND_LIBRARY:
    case KIND_GRAPH_EXEC:
        track_place(entry, 0, 0);
        break;
    case KIND_ARRAY: case KIND_MIPMAP: case KIND_TEXTURE: case KIND_SURFACE:
        track_place(entry, entry->key, 1);
        break;
    default:
        track_place(entry, entry->key, (uint64_t)entry->bytes ?: 1);
    }
}

struct entry *call_made(struct call *call, enum kind_id id, uint64_t key, int64_t bytes, bool on_host)
{
    if (!key)
        return NULL; /* a request for no bytes succeeds, and returns no address */
    struct kind kind = kind_at(id, on_host);
    struct account *account = call_account_as(call, kind);
    struct entry *entry = track_made(account, kind, (struct entry){
        .key = key, .bytes = bytes,
        .context = dies_with_context(id) ? call->context : 0,
        .device = (uint8_t)(call->device < 0 ? 0 : call->device),
    });
    if (!entry)
        return NULL;
    call->fresh |= LOAD(call->account->made) <= FRESH_CALLS;
    place(entry, id);
    return entry;
}

void call_freed(struct call *call, struct entry *entry)
{
    call->fresh |= LOAD(track_account_of(entry)->freed) < FRESH_CALLS;
    call->recycled = true;
    if (entry->sibling)
        forget_parts(entry);
    if (!entry->bytes || entry->keys == KINDS[KIND_IMPORTED].keys)
        unbind_all(call, entry->key);
    track_released(entry);
}

void ran_out(struct call *call)
{
    void (*decoder)(struct call *) = call->hook->after;
    bool sized = decoder == made_block || decoder == made_async || decoder == made_from_pool || decoder == vmm_created;
    if (decoder == vmm_created)
        call_is_for(call, device_at(&ARGUMENT(call, struct placement *, c)->location));
    if (decoder == made_async)
        call_is_for(call, meters_device_of_stream(ARGUMENT(call, handle_t, c), call->context));
    driver_out_of_memory(call_account(call), sized ? ARGUMENT(call, int64_t, b) : 0, 0);
}

/* After an invalid value. A block that is live, but was given to the wrong call, may be tried with the next. */
void note_if_bad_free(struct call *call)
{
    struct kind kind = KINDS[call->hook->kind];
    bool frees_an_address = call->hook->after == dropped && kind.keys == KINDS[KIND_DEVICE].keys;
    uint64_t address = ARGUMENT(call, uint64_t, a);
    if (frees_an_address && address && !call->taken && !track_find(kind, address) && call_account(call))
        ADD(call->account->bad_frees, 1);
}

void made_handle(struct call *call)
{
    struct entry *handle = call_made(call, call->hook->kind, *ARGUMENT(call, uint64_t *, a), 0, false);
    call->payer = handle && handle->traits & PRICED ? handle : NULL;
}

void made_texture(struct call *call)
{
    made_handle(call);
    const handle_t *resource = &ARGUMENT(call, struct resource *, b)->address_or_array;
    track_refer(call->payer, EVERY_PLACE, resource, sizeof *resource);
}

void made_block(struct call *call)
{
    enum kind_id kind = call->hook->kind;
    call_made(call, kind, *ARGUMENT(call, uint64_t *, a), ARGUMENT(call, int64_t, b), kind == KIND_PINNED);
}

void made_pitched(struct call *call)
{
    int64_t bytes = *ARGUMENT(call, int64_t *, b) * ARGUMENT(call, int64_t, c);
    call_made(call, KIND_DEVICE, *ARGUMENT(call, uint64_t *, a), bytes, false);
}

void registered(struct call *call)
{
    call_made(call, KIND_REGISTERED, ARGUMENT(call, uint64_t, a), ARGUMENT(call, int64_t, b), true);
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
        call_made(call, KIND_IPC, address,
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
