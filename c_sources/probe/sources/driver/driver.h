/* The driver calls that the probe makes itself. They go straight to the real driver. One that this
 * driver lacks is NULL. */
#pragma once

#include <stdbool.h>

#include "../../track.h"
#include "abi.h"

#define DRIVER_CALLS(X) \
    X(cuCtxGetCurrent, handle_t *) X(cuCtxPushCurrent_v2, handle_t) X(cuCtxPopCurrent_v2, handle_t *) \
    X(cuCtxGetDevice, int *) X(cuCtxGetLimit, size_t *, int) X(cuDevicePrimaryCtxGetState, int, unsigned *, int *) \
    X(cuDeviceGetAttribute, int *, int, int) X(cuDeviceGetName, char *, int, int) \
    X(cuDeviceGetUuid_v2, unsigned char *, int) X(cuDeviceTotalMem_v2, size_t *, int) X(cuDriverGetVersion, int *) \
    X(cuMemGetInfo_v2, size_t *, size_t *) X(cuMemAlloc_v2, handle_t *, size_t) X(cuMemFree_v2, handle_t) \
    X(cuMemGetAddressRange_v2, handle_t *, size_t *, handle_t) \
    X(cuThreadExchangeStreamCaptureMode, int *) X(cuStreamIsCapturing, handle_t, int *) \
    X(cuStreamGetCtx, handle_t, handle_t *) \
    X(cuMemPoolGetAttribute, handle_t, int, uint64_t *) X(cuDeviceGetMemPool, handle_t *, int) \
    X(cuDeviceGetGraphMemAttribute, int, int, uint64_t *) \
    X(cuGraphGetNodes, handle_t, handle_t *, size_t *) X(cuGraphNodeGetType, handle_t, int *) \
    X(cuGraphMemAllocNodeGetParams, handle_t, struct alloc_node *) X(cuGraphMemFreeNodeGetParams, handle_t, handle_t *) \
    X(cuGraphChildGraphNodeGetGraph, handle_t, handle_t *) \
    X(cuGraphKernelNodeGetParams_v2, handle_t, struct kernel_node *) \
    X(cuGraphMemcpyNodeGetParams, handle_t, struct copy_3d *) X(cuGraphMemsetNodeGetParams, handle_t, struct fill_node *) \
    X(cuGraphEventWaitNodeGetEvent, handle_t, handle_t *) X(cuGraphEventRecordNodeGetEvent, handle_t, handle_t *) \
    X(cuFuncGetParamInfo, handle_t, size_t, size_t *, size_t *) X(cuKernelGetParamInfo, handle_t, size_t, size_t *, size_t *) \
    X(cuPointerGetAttributes, unsigned, int *, void **, handle_t) \
    X(cuFuncGetName, const char **, handle_t) X(cuKernelGetName, const char **, handle_t) \
    X(cuGetProcAddress, const char *, void **, int, uint64_t)

extern struct driver {
#define X(name, ...) int (*name)(__VA_ARGS__);
    DRIVER_CALLS(X)
#undef X
} driver;

/* True if the call exists and succeeds. */
#define DRIVER(name, ...) (driver.name && driver.name(__VA_ARGS__) == 0)

/* Returns the real driver's handle. */
void *driver_start(void);
handle_t driver_current_context(void);
/* The name of the hooked call that this thread is in, or NULL. Any other that it makes meanwhile is the driver's, a
 * tool's or a profiler's. */
extern __thread const char *call_in_progress;
/* While any thread captures a graph, a query could invalidate the capture. Call this before and
 * after the probe's own calls, with the same variable, first set to CAPTURE_RELAXED. */
void driver_swap_capture_mode(int *mode);
