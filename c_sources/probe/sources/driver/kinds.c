#include "kinds.h"

#define KIND(id, name, keys, traits) [KIND_##id] = {name, KEYS_DRIVER + KIND_##keys, traits}

enum { PLAIN = IN_PEAK | IN_METER, HANDLE = IN_PEAK | PRICED };

/* Pools count their own reserve, so the meters are not held against their blocks. */
const struct kind KINDS[] = {
    KIND(NONE, "none", NONE, 0),
    KIND(DEVICE, "device", DEVICE, PLAIN),
    KIND(MANAGED, "managed", DEVICE, IN_PEAK),
    KIND(PINNED, "pinned", DEVICE, ON_HOST),
    KIND(POOLED, "pooled", DEVICE, IN_PEAK),
    KIND(POOLED_MANAGED, "managed", DEVICE, IN_PEAK),
    KIND(GRAPH, "graph", DEVICE, IN_PEAK),
    KIND(IPC, "ipc", DEVICE, 0),
    KIND(REGISTERED, "registered", REGISTERED, ON_HOST),
    KIND(ARRAY, "array", ARRAY, PLAIN),
    KIND(MIPMAP, "mipmap", MIPMAP, PLAIN),
    KIND(VMM, "vmm", VMM, PLAIN),
    KIND(IMPORTED, "imported", VMM, 0),
    KIND(STREAM, "stream", STREAM, HANDLE),
    KIND(EVENT, "event", EVENT, PRICED),
    KIND(TEXTURE, "texture", TEXTURE, HANDLE),
    KIND(SURFACE, "surface", SURFACE, HANDLE),
    KIND(MODULE, "module", MODULE, HANDLE),
    KIND(LIBRARY, "library", LIBRARY, HANDLE | OUTLIVES),
    KIND(GRAPH_EXEC, "graph-exec", GRAPH_EXEC, HANDLE),
    KIND(CONTEXT, "context", CONTEXT, HANDLE),
    KIND(GREEN_CONTEXT, "green-context", GREEN_CONTEXT, HANDLE),
    KIND(POOL, "pool", POOL, HANDLE),
    KIND(EXTERNAL, "external", EXTERNAL, HANDLE),

    KIND(VMM_MAPPING, "", VMM_MAPPING, UNLISTED),
    KIND(PLANNED, "", PLANNED, UNLISTED),         /* what a graph will allocate when it is launched */
    KIND(CODE_PART, "", CODE_PART, UNLISTED),     /* a kernel, function or module inside other code */
    KIND(POOL_HOME, "", POOL_HOME, UNLISTED),     /* where a pool that is not on a device keeps its blocks */
    KIND(RESERVATION, "", RESERVATION, UNLISTED), /* addresses, at whose start a new buffer begins */
    KIND(RESERVE, "", RESERVE, UNLISTED | IN_PEAK | OUTLIVES), /* local memory, the device heap */
};

struct kind kind_at(enum kind_id id, bool on_host)
{
    return (struct kind){KINDS[id].name, KINDS[id].keys, on_host ? ON_HOST : KINDS[id].traits};
}

bool dies_with_context(enum kind_id id)
{
    switch (id) {
    case KIND_POOLED:
    case KIND_POOLED_MANAGED:
    case KIND_GRAPH:
    case KIND_VMM:
    case KIND_IMPORTED:
    case KIND_POOL:
    case KIND_LIBRARY:
    case KIND_CONTEXT:
    case KIND_GREEN_CONTEXT:
    case KIND_GRAPH_EXEC: return false;
    default: return true;
    }
}
