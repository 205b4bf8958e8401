/* Frees, and what ends with them. A VMM allocation stays alive while a sparse array, a multicast object or a logical
 * endpoint is bound to it, so one free may lead to others. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "decode.h"

/* A box in some part of its owner. Unbinding a region ends each binding that lies inside it. */
struct region {
    uint64_t part, start[3], end[3];
};

static struct binding {
    handle_t owner;
    struct region region;
    struct entry *allocation;
    struct binding *next;
} *bindings;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static bool lies_inside(const struct region *inner, const struct region *outer)
{
    bool inside = inner->part == outer->part;
    for (int axis = 0; axis < 3; axis++)
        inside &= inner->start[axis] >= outer->start[axis] && inner->end[axis] <= outer->end[axis];
    return inside;
}

/* With no region, all of the owner's bindings end. */
static void unbind(struct call *call, handle_t owner, const struct region *region)
{
    struct binding *ended = NULL;
    pthread_mutex_lock(&lock);
    for (struct binding **link = &bindings, *binding; (binding = *link);) {
        if (binding->owner == owner && (!region || lies_inside(&binding->region, region))) {
            STORE(*link, binding->next);
            binding->next = ended;
            ended = binding;
        } else {
            link = &binding->next;
        }
    }
    pthread_mutex_unlock(&lock);
    for (struct binding *next; ended; ended = next) {
        next = ended->next;
        vmm_unreference(call, ended->allocation);
        free(ended);
    }
}

static void bind(handle_t owner, struct region region, struct entry *allocation)
{
    struct binding *binding = allocation ? malloc(sizeof *binding) : NULL;
    if (!binding)
        return;
    ADD(allocation->references, 1);
    track_lose_sight(allocation); /* it is used under its owner's name */
    pthread_mutex_lock(&lock);
    *binding = (struct binding){owner, region, allocation, bindings};
    STORE(bindings, binding);
    pthread_mutex_unlock(&lock);
}

void unbind_all(struct call *call, handle_t owner)
{
    if (LOAD(bindings))
        unbind(call, owner, NULL);
}

static struct region region_of(const struct array_mapping *mapping)
{
    const struct entry *array = track_find(KINDS[KIND_ARRAY], mapping->array);
    array = array ? array : track_find(KINDS[KIND_MIPMAP], mapping->array);
    if (array && array->target) /* deferred mapping, which is always of the whole array */
        return (struct region){0};
    if (mapping->subresource_type == SUBRESOURCE_TAIL) {
        uint64_t start = mapping->tail.offset;
        return (struct region){~(uint64_t)mapping->tail.layer, {start}, {start + mapping->tail.bytes}};
    }
    struct region region = {.part = (uint64_t)mapping->tiles.level << 32 | mapping->tiles.layer};
    for (int axis = 0; axis < 3; axis++) {
        region.start[axis] = mapping->tiles.offset[axis];
        region.end[axis] = region.start[axis] + mapping->tiles.extent[axis];
    }
    return region;
}

void mapped_arrays(struct call *call)
{
    const struct array_mapping *mapping = ARGUMENT(call, struct array_mapping *, a);
    for (unsigned left = ARGUMENT(call, unsigned, b); left; left--, mapping++) {
        struct region region = region_of(mapping);
        struct entry *allocation =
            mapping->operation == OPERATION_MAP ? track_find(KINDS[KIND_VMM], mapping->allocation) : NULL;
        if (allocation)
            ADD(allocation->references, 1); /* so that it outlives a mapping of itself that this one replaces */
        unbind(call, mapping->array, &region);
        bind(mapping->array, region, allocation);
        vmm_unreference(call, allocation);
    }
}

static struct region range_of(const struct call *call, uint64_t device)
{
    uint64_t start = ARGUMENT(call, uint64_t, a);
    return (struct region){device, {start}, {start + ARGUMENT(call, uint64_t, b)}};
}

/* A logical endpoint is named by a number of 32 bits. */
static handle_t owner_of(const struct call *call)
{
    return strstr(call->hook->name, "Endpoint") ? (uint32_t)call->words[0] : call->words[0];
}

void bound_allocation(struct call *call)
{
    struct entry *allocation = track_find(KINDS[KIND_VMM], ARGUMENT(call, handle_t, c));
    bind(owner_of(call), range_of(call, allocation ? allocation->device : 0), allocation);
}

void bound_address(struct call *call)
{
    const struct entry *mapping = track_find(KINDS[KIND_VMM_MAPPING], ARGUMENT(call, handle_t, c));
    struct entry *allocation = mapping ? mapping->target : NULL;
    bind(owner_of(call), range_of(call, allocation ? allocation->device : 0), allocation);
    track_lose_sight(track_at(ARGUMENT(call, handle_t, c)));
}

void unbound(struct call *call)
{
    struct region region = range_of(call, (uint64_t)ARGUMENT(call, int, c));
    unbind(call, owner_of(call), &region);
}

void unbound_everything(struct call *call)
{
    unbind_all(call, owner_of(call));
}

void call_freed(struct call *call, struct entry *entry)
{
    call->fresh |= LOAD(track_site_of(entry)->freed) < FRESH_CALLS;
    call->recycled = true;
    if (entry->sibling)
        forget_parts(entry);
    if (!entry->bytes || entry->keys == KINDS[KIND_IMPORTED].keys)
        unbind_all(call, entry->key);
    track_freed(entry);
}

void vmm_unreference(struct call *call, struct entry *allocation)
{
    if (allocation && ADD(allocation->references, -1) == 0) {
        track_unlink(allocation);
        call_freed(call, allocation);
    }
}
