/* Virtual memory management. An allocation lives until each reference to its handle is released
 * and each mapping of it is gone. Entries are looked up before the driver is called, since it may
 * give their keys to another thread at once. */
#include "decode.h"

#include <stdlib.h>

static __thread struct {
    struct entry **entries;
    size_t count;
} held;

static void let_go(void)
{
    free(held.entries);
    held.entries = NULL;
    held.count = 0;
}

static bool hold(struct entry *entry)
{
    struct entry **grown = entry ? realloc(held.entries, (held.count + 1) * sizeof *grown) : NULL;
    if (grown) {
        held.entries = grown;
        held.entries[held.count++] = entry;
    }
    return grown;
}

/* A program asks for a certain address in order to extend a buffer. Any other reservation begins a new one. */
void vmm_reserved(struct call *call)
{
    struct entry reservation = {.key = *ARGUMENT(call, uint64_t *, a), .bytes = ARGUMENT(call, int64_t, b)};
    if (reservation.key != ARGUMENT(call, uint64_t, c))
        track_allocated(call_site(call), KINDS[KIND_RESERVATION], reservation);
}

void vmm_created(struct call *call)
{
    int device = device_at(&ARGUMENT(call, struct placement *, c)->location);
    call_is_for(call, device);
    call_allocated(call, KIND_VMM, *ARGUMENT(call, uint64_t *, a), ARGUMENT(call, int64_t, b), device < 0);
}

void vmm_retained(struct call *call)
{
    struct entry *allocation = track_find(KINDS[KIND_VMM], *ARGUMENT(call, uint64_t *, a));
    if (allocation)
        ADD(allocation->references, 1);
}

void vmm_release(struct call *call)
{
    let_go();
    hold(track_find(KINDS[KIND_VMM], ARGUMENT(call, uint64_t, a)));
}

void vmm_released(struct call *call)
{
    if (held.count)
        vmm_unreference(call, held.entries[0]);
    let_go();
}

void vmm_mapped(struct call *call)
{
    struct entry *allocation = track_find(KINDS[KIND_VMM], ARGUMENT(call, uint64_t, c));
    struct entry mapping = {
        .key = ARGUMENT(call, uint64_t, a), .bytes = ARGUMENT(call, int64_t, b), .target = allocation};
    struct site *site = allocation ? track_site_of(allocation) : call_site(call);
    struct entry *allocated = track_allocated(site, KINDS[KIND_VMM_MAPPING], mapping);
    if (!allocated || !allocation)
        return;
    track_place(allocated, mapping.key, (uint64_t)mapping.bytes);
    if (!track_find(KINDS[KIND_RESERVATION], mapping.key))
        track_lose_sight(allocated); /* it continues a buffer, and a kernel reaches it from that one's start */
    ADD(allocation->references, 1);
    if (!allocation->bytes)
        track_resize(allocation, mapping.bytes); /* an import does not say how large it is */
}

/* One call may cover several adjoining mappings. */
void vmm_unmap(struct call *call)
{
    uint64_t address = ARGUMENT(call, uint64_t, a), end = address + ARGUMENT(call, uint64_t, b);
    let_go();
    while (address < end && hold(track_find(KINDS[KIND_VMM_MAPPING], address)))
        address += (uint64_t)held.entries[held.count - 1]->bytes;
}

void vmm_unmapped(struct call *call)
{
    for (size_t i = 0; i < held.count; i++) {
        vmm_unreference(call, held.entries[i]->target);
        track_unlink(held.entries[i]);
        track_freed(held.entries[i]);
    }
    let_go();
}

/* A descriptor can keep memory that is charged to no process. The site tells the judge so. */
void vmm_exported(struct call *call)
{
    track_lose_sight(track_find(KINDS[KIND_VMM], ARGUMENT(call, handle_t, a)));
    call_site(call);
}
