/* Stream-ordered allocation, and the pools behind it. */
#include "decode.h"

#include <string.h>

#include "meters.h"

static int ever_captured;

void capture_began(struct call *call)
{
    (void)call;
    STORE(ever_captured, 1);
}

static bool capturing(const struct call *call, CUstream stream)
{
    CUstreamCaptureStatus status;
    if (!LOAD(ever_captured))
        return false;
    if (!stream && strstr(call->hook->name, "_ptsz"))
        stream = CU_STREAM_PER_THREAD;
    return stream && DRIVER(cuStreamIsCapturing, stream, &status) && status != CU_STREAM_CAPTURE_STATUS_NONE;
}

static void made(struct call *call, CUmemoryPool pool)
{
    uint64_t address = *ARGUMENT(call, uint64_t *, a);
    int64_t bytes = ARGUMENT(call, int64_t, b);
    if (capturing(call, ARGUMENT(call, CUstream, c))) {
        graph_plan(call, address, bytes);
        return;
    }
    const struct entry *own = pool ? track_find(KINDS[KIND_POOL], (uintptr_t)pool) : NULL;
    if (!call_made(call, KIND_POOLED, address, bytes, own && own->traits & ON_HOST) || own || !call->fresh)
        return;
    if (pool || DRIVER(cuDeviceGetMemPool, &pool, meters_current_device(call->context)))
        meters_watch_pool(pool);
}

void made_async(struct call *call)
{
    made(call, NULL);
}

void made_from_pool(struct call *call)
{
    made(call, ((const cuMemAllocFromPoolAsync_params *)call->params)->pool);
}

/* A captured free happens when its graph is launched. */
void take_async(struct call *call)
{
    if (!capturing(call, ARGUMENT(call, CUstream, b)))
        take(call);
}

void made_pool(struct call *call)
{
    CUmemoryPool pool = *ARGUMENT(call, CUmemoryPool *, a);
    bool on_host = ARGUMENT(call, CUmemPoolProps *, b)->location.type != CU_MEM_LOCATION_TYPE_DEVICE;
    call_made(call, KIND_POOL, (uintptr_t)pool, 0, on_host);
    if (!on_host)
        meters_watch_pool(pool);
}

void take_pool(struct call *call)
{
    take(call);
    if (call->taken)
        meters_forget_pool(ARGUMENT(call, CUmemoryPool, a));
}
