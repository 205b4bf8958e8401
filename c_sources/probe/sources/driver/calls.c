/* What all decoders share: the site of a call, and the entry that it makes. */
#include "decode.h"

#include "meters.h"

void call_is_for(struct call *call, int device)
{
    call->device = device < 0 ? DEVICE_UNKNOWN : device;
    call->has_device = true;
}

struct site *call_site_as(struct call *call, struct kind kind)
{
    if (kind.traits & IN_METER && is_any_stream_capturing())
        kind.traits |= CAPTURED;
    if (!call->has_device)
        call_is_for(call, meters_device_of(call->context));
    if (!call->site)
        call->site = track_site(NULL, &(struct request){call->hook->name, call->hook->cause, NULL, kind, call->device});
    return call->site;
}

/* A call that releases something has a site too, for the meter, but holds nothing in it. */
struct site *call_site(struct call *call)
{
    return call_site_as(call, KINDS[call->hook->before ? KIND_NONE : call->hook->kind]);
}

/* A kernel is given a block's address, and a texture's handle. Other handles are named only by calls. */
static void place(struct entry *entry, enum kind_id id)
{
    switch (id) {
    case KIND_CONTEXT:
    case KIND_GREEN_CONTEXT:
    case KIND_POOL:
    case KIND_EXTERNAL: break; /* these are used without being named */
    case KIND_VMM:
    case KIND_IMPORTED:
    case KIND_STREAM:
    case KIND_EVENT:
    case KIND_MODULE:
    case KIND_LIBRARY:
    case KIND_GRAPH_EXEC: track_place(entry, 0, 0); break;
    case KIND_ARRAY:
    case KIND_MIPMAP:
    case KIND_TEXTURE:
    case KIND_SURFACE: track_place(entry, entry->key, 1); break;
    default: track_place(entry, entry->key, (uint64_t)entry->bytes ?: 1);
    }
}

struct entry *call_allocated(struct call *call, enum kind_id id, uint64_t key, int64_t bytes, bool on_host)
{
    if (!key)
        return NULL; /* a request for no bytes succeeds, and returns no address */
    struct kind kind = kind_at(id, on_host);
    struct site *site = call_site_as(call, kind);
    struct entry *entry = track_allocated(site, kind,
                                          (struct entry){
                                              .key = key,
                                              .bytes = bytes,
                                              .context = dies_with_context(id) ? call->context : 0,
                                              .device = (uint8_t)(call->device < 0 ? 0 : call->device),
                                          });
    if (!entry)
        return NULL;
    call->fresh |= LOAD(call->site->allocated) <= FRESH_CALLS;
    place(entry, id);
    return entry;
}
