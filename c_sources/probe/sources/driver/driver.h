/* The driver calls that the probe makes itself. They are looked up in the driver that loaded the
 * probe, so that it links against nothing of CUDA's. One that this driver lacks is NULL. */
#ifndef LEAKCOV_DRIVER_H
#define LEAKCOV_DRIVER_H

#include <cuda.h>
#include <stdbool.h>

#define DRIVER_CALLS(X) \
    X(cuCtxGetCurrent) X(cuCtxPushCurrent_v2) X(cuCtxPopCurrent_v2) X(cuCtxGetDevice) \
    X(cuCtxGetLimit) X(cuDeviceGetAttribute) X(cuDeviceGetName) X(cuDeviceGetUuid_v2) \
    X(cuDeviceTotalMem_v2) X(cuDriverGetVersion) \
    X(cuMemGetInfo_v2) X(cuMemAlloc_v2) X(cuMemFree_v2) X(cuMemGetAddressRange_v2) \
    X(cuThreadExchangeStreamCaptureMode) X(cuStreamIsCapturing) X(cuPointerGetAttribute) \
    X(cuMemPoolGetAttribute) X(cuDeviceGetMemPool) X(cuDeviceGetGraphMemAttribute) \
    X(cuGraphGetNodes) X(cuGraphNodeGetType) X(cuGraphMemAllocNodeGetParams) \
    X(cuGraphMemFreeNodeGetParams) X(cuGraphChildGraphNodeGetGraph)

extern struct driver {
#define X(name) __typeof__(name) *name;
    DRIVER_CALLS(X)
#undef X
} driver;

/* True if the call exists and succeeds. */
#define DRIVER(name, ...) (driver.name && driver.name(__VA_ARGS__) == CUDA_SUCCESS)

void driver_start(void);
/* While any thread captures a graph, a query could invalidate the capture. Call this before and
 * after the probe's own calls, with the same variable, first set to RELAXED. */
void driver_swap_capture_mode(CUstreamCaptureMode *mode);

#endif
