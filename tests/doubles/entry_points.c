/* The rest of the hand-made driver: calls that only return a handle or succeed, other versions of
 * those in driver.c, and cuGetProcAddress. It has no header of CUDA's, so that it can name them all. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

/* clang-format off */
#define WORDS long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k
void *make(long long bytes, void *context);
unsigned long long block_of(unsigned long bytes);

#define SAME(name, other) int other(); int name(WORDS) { return other(a, b, c, d, e, f, g, h, i, j, k); }
#define SUCCEEDS(name) int name(WORDS) { return 0; }
#define MAKES(name) int name(WORDS) { *(void **)a = make(0, NULL); return 0; }
#define BLOCK(name) int name(WORDS) { *(unsigned long long *)a = block_of(1); return 0; }
/* One stream captures at a time. A capture fails if it is given nowhere to put its graph. */
static long captured;
#define CAPTURES(name) int name(WORDS) { captured = a; return 0; }
#define ENDS_CAPTURE(name) int name(WORDS) { captured = 0; return b ? 0 : 901; }
int cuStreamIsCapturing(long stream, int *status) { *status = stream && stream == captured; return 0; }
#define PTSZ(how, name) how(name) how(name##_ptsz)
#define PTDS(how, name) how(name) how(name##_ptds)

MAKES(cuArray3DCreate_v2) MAKES(cuMipmappedArrayCreate) MAKES(cuMemPoolCreate)
MAKES(cuMemGetDefaultMemPool) MAKES(cuMemGetMemPool) PTSZ(BLOCK, cuMemAllocFromPoolAsync)
BLOCK(cuIpcOpenMemHandle) BLOCK(cuIpcOpenMemHandle_v2) BLOCK(cuMemPoolImportPointer) MAKES(cuMulticastCreate)
MAKES(cuMemImportFromShareableHandle) MAKES(cuMemPoolImportFromShareableHandle) MAKES(cuImportExternalMemory)
MAKES(cuGraphInstantiate) MAKES(cuGraphInstantiate_v2) MAKES(cuGraphInstantiateWithFlags)
PTSZ(MAKES, cuGraphInstantiateWithParams) MAKES(cuModuleLoad) MAKES(cuModuleLoadDataEx) MAKES(cuModuleLoadFatBinary)
MAKES(cuLibraryGetModule) MAKES(cuStreamCreateWithPriority) MAKES(cuGreenCtxStreamCreate)
MAKES(cuEventCreate) MAKES(cuIpcOpenEventHandle) MAKES(cuTexObjectCreate) MAKES(cuSurfObjectCreate)
MAKES(cuCtxFromGreenCtx)

SUCCEEDS(cuMemHostRegister) SUCCEEDS(cuMemHostRegister_v2) SUCCEEDS(cuMemFreeHost) SUCCEEDS(cuMemHostUnregister)
SUCCEEDS(cuMipmappedArrayDestroy) SUCCEEDS(cuMemPoolDestroy) SUCCEEDS(cuMemPoolTrimTo) SUCCEEDS(cuDeviceGraphMemTrim)
SUCCEEDS(cuMemExportToShareableHandle) PTSZ(SUCCEEDS, cuMemMapArrayAsync) SUCCEEDS(cuMulticastBindMem)
SUCCEEDS(cuMulticastBindAddr) SUCCEEDS(cuMulticastUnbind) SUCCEEDS(cuIpcCloseMemHandle) SUCCEEDS(cuDestroyExternalMemory)
PTSZ(CAPTURES, cuStreamBeginCapture) PTSZ(CAPTURES, cuStreamBeginCapture_v2) PTSZ(CAPTURES, cuStreamBeginCaptureToGraph)
PTSZ(ENDS_CAPTURE, cuStreamEndCapture)
SUCCEEDS(cuGraphExecUpdate) SUCCEEDS(cuGraphExecUpdate_v2) PTSZ(SUCCEEDS, cuGraphUpload) PTSZ(SUCCEEDS, cuGraphLaunch)
SUCCEEDS(cuGraphExecDestroy) SUCCEEDS(cuModuleGetGlobal_v2) SUCCEEDS(cuLibraryGetGlobal) SUCCEEDS(cuLibraryGetManaged)
SUCCEEDS(cuKernelGetAttribute) SUCCEEDS(cuKernelSetAttribute) SUCCEEDS(cuFuncGetAttribute) SUCCEEDS(cuFuncSetAttribute)
SUCCEEDS(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags) SUCCEEDS(cuFuncLoad) SUCCEEDS(cuEventDestroy)
SUCCEEDS(cuEventDestroy_v2) SUCCEEDS(cuTexObjectDestroy) SUCCEEDS(cuSurfObjectDestroy) SUCCEEDS(cuCtxEnablePeerAccess)
SUCCEEDS(cuCtxDisablePeerAccess) SUCCEEDS(cuCtxSynchronize) SUCCEEDS(cuCtxSynchronize_v2) SUCCEEDS(cuEventSynchronize)
PTSZ(SUCCEEDS, cuStreamSynchronize) PTDS(SUCCEEDS, cuMemcpy) PTDS(SUCCEEDS, cuMemcpyDtoH_v2) PTDS(SUCCEEDS, cuMemcpyDtoD_v2)
PTDS(SUCCEEDS, cuMemcpyPeer) PTDS(SUCCEEDS, cuMemcpyHtoD_v2) PTDS(SUCCEEDS, cuMemcpyHtoA_v2) PTDS(SUCCEEDS, cuMemcpyAtoH_v2)
PTDS(SUCCEEDS, cuMemcpy2D_v2) PTDS(SUCCEEDS, cuMemcpy2DUnaligned_v2) PTDS(SUCCEEDS, cuMemcpy3D_v2)
PTDS(SUCCEEDS, cuMemcpy3DPeer) PTDS(SUCCEEDS, cuMemsetD8_v2) PTDS(SUCCEEDS, cuMemsetD16_v2) PTDS(SUCCEEDS, cuMemsetD32_v2)
PTDS(SUCCEEDS, cuMemsetD2D8_v2) PTSZ(SUCCEEDS, cuMemcpyAsync) PTSZ(SUCCEEDS, cuMemcpyDtoHAsync_v2)
PTSZ(SUCCEEDS, cuMemcpyDtoDAsync_v2) PTSZ(SUCCEEDS, cuMemcpyPeerAsync) PTSZ(SUCCEEDS, cuMemcpyHtoDAsync_v2)
PTSZ(SUCCEEDS, cuMemcpy2DAsync_v2) PTSZ(SUCCEEDS, cuMemcpy3DAsync_v2) PTSZ(SUCCEEDS, cuMemcpy3DPeerAsync)
PTSZ(SUCCEEDS, cuMemcpyBatchAsync) PTSZ(SUCCEEDS, cuMemcpyBatchAsync_v2) PTSZ(SUCCEEDS, cuMemcpy3DBatchAsync)
PTSZ(SUCCEEDS, cuMemcpy3DBatchAsync_v2) PTSZ(SUCCEEDS, cuMemsetD8Async) PTSZ(SUCCEEDS, cuMemsetD16Async)
PTSZ(SUCCEEDS, cuMemsetD32Async) PTSZ(SUCCEEDS, cuMemsetD2D8Async) PTSZ(SUCCEEDS, cuMemsetD2D16Async)
PTSZ(SUCCEEDS, cuMemsetD2D32Async) PTDS(SUCCEEDS, cuMemsetD2D16_v2) PTDS(SUCCEEDS, cuMemsetD2D32_v2)
PTDS(SUCCEEDS, cuMemcpyDtoA_v2) PTDS(SUCCEEDS, cuMemcpyAtoD_v2) PTDS(SUCCEEDS, cuMemcpyAtoA_v2)
PTSZ(SUCCEEDS, cuMemcpyHtoAAsync_v2) PTSZ(SUCCEEDS, cuMemcpyAtoHAsync_v2) PTSZ(SUCCEEDS, cuMemBatchDecompressAsync)
PTSZ(SUCCEEDS, cuMemPrefetchAsync) PTSZ(SUCCEEDS, cuMemPrefetchAsync_v2) SUCCEEDS(cuPointerGetAttribute)
PTSZ(SUCCEEDS, cuEventRecord) PTSZ(SUCCEEDS, cuEventRecordWithFlags) SUCCEEDS(cuEventQuery) SUCCEEDS(cuEventElapsedTime)
SUCCEEDS(cuEventElapsedTime_v2) PTSZ(SUCCEEDS, cuStreamWaitEvent) PTSZ(SUCCEEDS, cuStreamQuery)
PTSZ(SUCCEEDS, cuStreamWaitValue32_v2) PTSZ(SUCCEEDS, cuStreamWaitValue64_v2) PTSZ(SUCCEEDS, cuStreamWriteValue32_v2)
PTSZ(SUCCEEDS, cuStreamWriteValue64_v2) SUCCEEDS(cuIpcGetMemHandle) SUCCEEDS(cuIpcGetEventHandle)
SUCCEEDS(cuMemPoolExportPointer) SUCCEEDS(cuMemGetHandleForAddressRange) SUCCEEDS(cuMipmappedArrayGetLevel)
SUCCEEDS(cuTexRefSetAddress_v2) SUCCEEDS(cuTexRefSetAddress2D_v3) SUCCEEDS(cuTexRefSetArray)
SUCCEEDS(cuTexRefSetMipmappedArray) SUCCEEDS(cuSurfRefSetArray) SUCCEEDS(cuLaunch) SUCCEEDS(cuLaunchGrid)
SUCCEEDS(cuLaunchGridAsync) SUCCEEDS(cuLaunchCooperativeKernelMultiDevice) SUCCEEDS(cuGraphExecKernelNodeSetParams)
SUCCEEDS(cuGraphExecKernelNodeSetParams_v2) SUCCEEDS(cuGraphExecMemcpyNodeSetParams)
SUCCEEDS(cuGraphExecMemsetNodeSetParams) SUCCEEDS(cuGraphExecChildGraphNodeSetParams) SUCCEEDS(cuGraphExecNodeSetParams)
SUCCEEDS(cuGraphExecEventWaitNodeSetEvent) SUCCEEDS(cuGraphExecEventRecordNodeSetEvent)

/* After CUDA 13.0 */
SUCCEEDS(cuMulticastBindMem_v2) SUCCEEDS(cuMulticastBindAddr_v2) SUCCEEDS(cuLogicalEndpointCreate)
SUCCEEDS(cuLogicalEndpointImport) SUCCEEDS(cuLogicalEndpointDestroy) SUCCEEDS(cuLogicalEndpointBindMem)
SUCCEEDS(cuLogicalEndpointBindAddr) SUCCEEDS(cuLogicalEndpointUnbind) PTSZ(CAPTURES, cuStreamBeginRecaptureToGraph)
PTSZ(SUCCEEDS, cuMemcpyWithAttributesAsync) PTSZ(SUCCEEDS, cuMemcpy3DWithAttributesAsync)
PTSZ(SUCCEEDS, cuFabricCpyBatchAsync) SAME(cuGraphAddNode_v3, cuGraphAddNode_v2)

int cuMemGetAddressRange_v2(long *base, long *bytes, long address)
{
    *base = address, *bytes = 0;
    return address & 1; /* an odd pointer is not one of ours */
}

SAME(cuMemAllocHost_v2, cuMemHostAlloc) SAME(cuMemAllocAsync_ptsz, cuMemAllocAsync) SAME(cuMemFreeAsync_ptsz, cuMemFreeAsync)
SAME(cuLaunchKernel_ptsz, cuLaunchKernel) SAME(cuLaunchCooperativeKernel, cuLaunchKernel)
SAME(cuLaunchCooperativeKernel_ptsz, cuLaunchKernel) SAME(cuStreamDestroy, cuStreamDestroy_v2)
SAME(cuCtxDestroy, cuCtxDestroy_v2) SAME(cuDevicePrimaryCtxRelease, cuDevicePrimaryCtxRelease_v2)
SAME(cuDevicePrimaryCtxReset, cuDevicePrimaryCtxReset_v2)

int cuCtxCreate_v4(), cuGraphAddNode_v2(), cuLibraryLoadData(), cuMemAlloc_v2();
int cuCtxCreate_v2(void *out, long flags, long device) { return cuCtxCreate_v4(out, NULL, flags, device); }
int cuCtxCreate_v3(void *out, long a, long b, long flags, long device) { return cuCtxCreate_v4(out, NULL, flags, device); }
int cuGraphAddNode(long a, long b, long c, long count, long node) { return cuGraphAddNode_v2(a, b, c, NULL, count, node); }
int cuLibraryLoadFromFile(void *out) { return cuLibraryLoadData(out, NULL, NULL, NULL, 0, NULL, NULL, 0); }
int cuLaunchKernelEx(long shape, long function) { return cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0L, 0L, 0L); }
int cuLaunchKernelEx_ptsz(long shape, long function) { return cuLaunchKernelEx(shape, function); }

/* A later CUDA's: a new call, and a new signature for an old one. */
SAME(cuMemAllocOfTomorrow, cuMemAlloc_v2)
int cuMemAlloc_v3(long flags, void *out, long bytes) { return cuMemAlloc_v2(out, bytes); }

static const char *suffix_for(const char *name, int version)
{
    static const struct { const char *name, *suffix; int since; } VERSIONS[] = {
        {"cuMemAlloc", "_v3", 14000}, {"cuCtxCreate", "_v4", 12050}, {"cuCtxCreate", "_v3", 11040},
        {"cuMulticastBindMem", "_v2", 13010}, {"cuMulticastBindMem", "", 0},
        {"cuGraphAddNode", "_v2", 12030}, {"cuGraphAddNode", "", 0},
        {"cuGetProcAddress", "_v2", 12000}, {"cuGetProcAddress", "", 0},
    };
    for (size_t i = 0; i < sizeof VERSIONS / sizeof *VERSIONS; i++)
        if (!strcmp(name, VERSIONS[i].name) && version >= VERSIONS[i].since)
            return VERSIONS[i].suffix;
    return "_v2";
}

static void *own_function(const char *name, const char *version, const char *mode)
{
    Dl_info self;
    char symbol[128];
    snprintf(symbol, sizeof symbol, "%s%s%s", name, version, mode);
    void *library = dladdr((void *)own_function, &self) ? dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD) : NULL;
    return library ? dlsym(library, symbol) : NULL;
}

int cuGetProcAddress(const char *name, void **function, int version, uint64_t flags)
{
    const char *versions[] = {suffix_for(name, version), ""}, *modes[] = {"_ptsz", "_ptds", ""};
    *function = NULL;
    for (int v = 0; v < 2; v++)
        for (int m = flags & 2 ? 0 : 2; m < 3 && !*function; m++)
            *function = own_function(name, versions[v], modes[m]);
    return 0;
}
int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags)
{
    return cuGetProcAddress(name, function, version, flags);
}

int cuGetErrorName(int status, const char **name)
{
    *name = status == 100 ? "CUDA_ERROR_NO_DEVICE" : NULL;
    return !*name;
}
