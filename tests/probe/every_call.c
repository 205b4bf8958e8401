/* Makes every call of the hook table against the driver double, with the toolkit's own prototypes. Each
 * kind of thing is made twice and given back once, so a wrong argument shows in what is left. Each block's
 * size is its own. The test builds this for both kinds of default stream. */
#define CUDA_ENABLE_DEPRECATED
#include <cuda.h>
#include <stdlib.h>

#define TWICE(make, release) do { make; make; release; } while (0)
#define OLD(name, ...) do { extern int old_##name() __asm__(#name); old_##name(__VA_ARGS__); } while (0)
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define OLD_PTSZ(name, ...) OLD(name##_ptsz, __VA_ARGS__)
#else
#define OLD_PTSZ OLD
#endif

enum { MIB = 1 << 20 };
static const CUmemLocation GPU = {CU_MEM_LOCATION_TYPE_DEVICE, 0}, NUMA = {CU_MEM_LOCATION_TYPE_HOST_NUMA, 0};
static CUdeviceptr p;
static CUcontext primary;
static void *host;

static void blocks(void)
{
    static char pages[512];
    size_t pitch;
    TWICE(cuMemAlloc(&p, 101), cuMemFree(p));
    TWICE(cuMemAllocManaged(&p, 102, 1), cuMemFree(p));
    TWICE(cuMemAllocHost(&host, 103), cuMemFreeHost(host));
    TWICE(cuMemHostAlloc(&host, 104, 0), cuMemFreeHost(host));
    TWICE(cuMemAllocPitch(&p, &pitch, 100, 3, 4), cuMemFree(p));
    cuMemHostRegister(pages, 105, 0), cuMemHostRegister(pages + 128, 105, 0), cuMemHostUnregister(pages);
    OLD(cuMemHostRegister, pages + 256, 106L, 0);
}

static void arrays(void)
{
    CUarray array;
    CUmipmappedArray mipmap;
    CUDA_ARRAY_DESCRIPTOR flat = {10, 3, CU_AD_FORMAT_FLOAT, 1};
    CUDA_ARRAY3D_DESCRIPTOR cube = {4, 4, 4, CU_AD_FORMAT_HALF, 2, 0};
    TWICE(cuArrayCreate(&array, &flat), cuArrayDestroy(array));
    TWICE(cuArray3DCreate(&array, &cube), cuArrayDestroy(array));
    TWICE(cuMipmappedArrayCreate(&mipmap, &cube, 2), cuMipmappedArrayDestroy(mipmap));
}

static void pools(void)
{
    CUmemoryPool pool;
    CUmemPoolProps on_host = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED, .location = NUMA};
    TWICE(cuMemAllocAsync(&p, 201, NULL), cuMemFreeAsync(p, NULL));
    cuMemPoolCreate(&pool, &on_host), cuMemPoolTrimTo(pool, 0), cuMemPoolDestroy(pool);
    cuMemPoolCreate(&pool, &on_host), cuMemAllocFromPoolAsync(&p, 202, pool, NULL);
    cuMemGetDefaultMemPool(&pool, (CUmemLocation *)&NUMA, CU_MEM_ALLOCATION_TYPE_PINNED);
    cuMemAllocFromPoolAsync(&p, 203, pool, NULL);
    cuMemGetMemPool(&pool, (CUmemLocation *)&GPU, CU_MEM_ALLOCATION_TYPE_MANAGED);
    cuMemAllocFromPoolAsync(&p, 204, pool, NULL);
    cuMemGetMemPool(&pool, (CUmemLocation *)&GPU, CU_MEM_ALLOCATION_TYPE_PINNED);
    cuMemAllocFromPoolAsync(&p, 205, pool, NULL);
    cuDeviceGraphMemTrim(0);
}

static CUmemGenericAllocationHandle allocation(size_t bytes, CUmemLocation where)
{
    CUmemGenericAllocationHandle handle;
    cuMemCreate(&handle, bytes, &(CUmemAllocationProp){CU_MEM_ALLOCATION_TYPE_PINNED, .location = where}, 0);
    return handle;
}

static void map_tiles(CUarray array, unsigned x, unsigned width, size_t bytes)
{
    CUarrayMapInfo info = {.resource.array = array, .subresource.sparseLevel = {0, 0, x, 0, 0, width, 1, 1}};
    info.memOperationType = bytes ? CU_MEM_OPERATION_TYPE_MAP : CU_MEM_OPERATION_TYPE_UNMAP;
    info.memHandle.memHandle = bytes ? allocation(bytes, GPU) : 0;
    cuMemMapArrayAsync(&info, 1, NULL);
    if (bytes)
        cuMemRelease(info.memHandle.memHandle);
}

/* Those of 31x bytes are given back in the end; those of 30x are kept alive by something. */
static void virtual_memory(void)
{
    CUmemGenericAllocationHandle handle = allocation(301, GPU), team;
    CUarray array;
    CUdeviceptr reserved;
    cuMemAddressReserve(&reserved, 4096, 0, 0, 0), cuMemAddressFree(reserved, 4096);
    cuMemMap(4096, 301, 0, handle, 0), cuMemRetainAllocationHandle(&handle, (void *)4096);
    cuMemExportToShareableHandle(&host, handle, 1, 0), cuMemRelease(handle), cuMemUnmap(4096, 301);
    allocation(302, NUMA);

    CUDA_ARRAY3D_DESCRIPTOR sparse = {512, 1, 0, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_SPARSE};
    cuArray3DCreate(&array, &sparse), map_tiles(array, 0, 128, 311), cuArrayDestroy(array);
    cuArray3DCreate(&array, &sparse), map_tiles(array, 0, 128, 312), map_tiles(array, 128, 128, 313);
    map_tiles(array, 256, 128, 314), map_tiles(array, 256, 128, 303), map_tiles(array, 0, 256, 0);

    cuMulticastCreate(&team, NULL);
    cuMulticastBindMem(team, 0, handle = allocation(315, GPU), 0, 315, 0), cuMemRelease(handle);
    cuMulticastBindMem(team, 4096, handle = allocation(304, GPU), 0, 304, 0), cuMemRelease(handle);
    cuMemMap(8192, 305, 0, handle = allocation(305, GPU), 0), cuMulticastBindAddr(team, 8192, 8192, 305, 0);
    cuMemUnmap(8192, 305), cuMemRelease(handle), cuMulticastUnbind(team, 0, 0, 315);
}

/* After CUDA 13.0. A location of type 6 is a part of a device. */
static void newer_calls(void)
{
    CUmemGenericAllocationHandle handle, team;
    CUgraph graph;
    CUgraphNode node;
    CUgraphNodeParams any = {CU_GRAPH_NODE_TYPE_MEM_ALLOC, .alloc = {.poolProps.location = GPU, .bytesize = 404}};
    allocation(306, (CUmemLocation){6, 0});

    cuMulticastCreate(&team, NULL);
    OLD(cuMulticastBindMem_v2, team, 0L, 0L, handle = allocation(307, GPU), 0L, 307L, 0L);
    cuMemRelease(handle), cuMemMap(12288, 308, 0, handle = allocation(308, GPU), 0);
    OLD(cuMulticastBindAddr_v2, team, 0L, 4096L, 12288L, 308L, 0L);
    cuMemUnmap(12288, 308), cuMemRelease(handle);

    OLD(cuLogicalEndpointCreate, 1L, NULL);
    OLD(cuLogicalEndpointImport, 2L, NULL, 0L);
    OLD(cuLogicalEndpointBindMem, 1L, 0L, 0L, handle = allocation(309, GPU), 0L, 309L, 0L);
    cuMemRelease(handle);
    OLD(cuLogicalEndpointBindMem, 1L, 0L, 4096L, handle = allocation(316, GPU), 0L, 316L, 0L);
    cuMemRelease(handle), cuMemMap(16384, 317, 0, handle = allocation(317, GPU), 0);
    OLD(cuLogicalEndpointUnbind, 1L, 0L, 4096L, 316L);
    OLD(cuLogicalEndpointBindAddr, 2L, 0L, 0L, 16384L, 317L, 0L);
    cuMemUnmap(16384, 317), cuMemRelease(handle);
    OLD(cuLogicalEndpointDestroy, 2L);

    cuGraphCreate(&graph, 0);
    OLD_PTSZ(cuStreamBeginRecaptureToGraph, NULL, 0L, graph, NULL, NULL);
    cuStreamEndCapture(NULL, &graph), cuGraphCreate(&graph, 0);
    OLD(cuGraphAddNode_v3, &node, graph, NULL, NULL, 0L, &any);
    CUgraphExec executable;
    cuGraphInstantiateWithFlags(&executable, graph, 0), cuGraphLaunch(executable, NULL), cuGraphExecDestroy(executable);
    OLD_PTSZ(cuMemcpyWithAttributesAsync, 0L, 0L, 0L, NULL, NULL);
    OLD_PTSZ(cuMemcpy3DWithAttributesAsync, &(CUDA_MEMCPY3D_BATCH_OP){0}, 0L, NULL);
    OLD_PTSZ(cuFabricCpyBatchAsync, 0L, NULL, 0L, NULL);
}

static void imports(void)
{
    CUipcMemHandle theirs = {{1}};
    CUmemGenericAllocationHandle handle;
    CUexternalMemory external;
    CUmemoryPool pool;
    TWICE(cuIpcOpenMemHandle(&p, theirs, 1), cuIpcCloseMemHandle(p));
    OLD(cuIpcOpenMemHandle, &p, theirs, 1);
    cuMemPoolImportFromShareableHandle(&pool, NULL, 1, 0), cuMemPoolImportPointer(&p, pool, NULL);
    TWICE(cuMemImportFromShareableHandle(&handle, NULL, 1), cuMemRelease(handle));
    TWICE(cuImportExternalMemory(&external, NULL), cuDestroyExternalMemory(external));
}

static void graphs(void)
{
    CUgraph graph, empty;
    CUgraphNode node;
    CUgraphExec executable;
    CUDA_MEM_ALLOC_NODE_PARAMS made = {.poolProps.location = GPU, .bytesize = 401};
    CUgraphNodeParams any = {CU_GRAPH_NODE_TYPE_MEM_ALLOC, .alloc = {.poolProps.location = GPU, .bytesize = 402}};
    cuStreamBeginCapture(NULL, 0), cuStreamBeginCaptureToGraph(NULL, NULL, NULL, NULL, 0, 0);
    OLD_PTSZ(cuStreamBeginCapture, NULL);
    cuStreamEndCapture(NULL, &graph);
    cuGraphCreate(&graph, 0), cuGraphCreate(&empty, 0), cuGraphAddMemAllocNode(&node, graph, NULL, 0, &made);
    cuGraphAddNode(&node, graph, NULL, NULL, 0, &any);
    any.alloc.bytesize = 403;
    OLD(cuGraphAddNode, &node, graph, NULL, 0L, &any);
    OLD(cuGraphInstantiate, &executable, empty);
    OLD(cuGraphInstantiate_v2, &executable, empty);
    OLD(cuGraphExecUpdate, executable, empty);
    cuGraphInstantiateWithParams(&executable, empty, NULL);
    TWICE(cuGraphInstantiateWithFlags(&executable, empty, 0), cuGraphExecDestroy(executable));
    cuGraphInstantiateWithFlags(&executable, empty, 0), cuGraphExecUpdate(executable, graph, NULL);
    cuGraphUpload(executable, NULL), cuGraphLaunch(executable, NULL);
}

static void code(void)
{
    CUmodule module;
    CUlibrary library;
    CUkernel kernel;
    CUfunction function;
    int value;
    TWICE(cuModuleLoad(&module, ""), cuModuleUnload(module));
    cuModuleLoadDataEx(&module, "", 0, NULL, NULL), cuModuleLoadFatBinary(&module, ""), cuModuleLoadData(&module, "");
    cuModuleGetGlobal(&p, NULL, module, ""), cuModuleGetFunction(&function, module, "16");
    cuFuncLoad(function), cuFuncGetAttribute(&value, 0, function), cuFuncSetAttribute(function, 0, 0);
    cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&value, function, 1, 0, 0);
    cuLaunchCooperativeKernel(function, 1, 1, 1, 1, 1, 1, 0, NULL, NULL);
    cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL);

    TWICE(cuLibraryLoadFromFile(&library, "", NULL, NULL, 0, NULL, NULL, 0), cuLibraryUnload(library));
    cuLibraryLoadData(&library, (void *)(6L * MIB), NULL, NULL, 0, NULL, NULL, 0);
    cuLibraryGetModule(&module, library), cuLibraryGetGlobal(&p, NULL, library, "");
    cuLibraryGetManaged(&p, NULL, library, ""), cuLibraryGetKernel(&kernel, library, "");
    cuKernelGetFunction(&function, kernel), cuKernelGetAttribute(&value, 0, kernel, 0);
    cuKernelSetAttribute(0, 0, kernel, 0), cuLaunchKernelEx(&(CUlaunchConfig){0}, (CUfunction)kernel, NULL, NULL);
    cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 2048);
}

static void handles(void)
{
    CUstream stream;
    CUevent event;
    CUtexObject texture;
    CUgreenCtx green;
    CUcontext context;
    TWICE(cuStreamCreate(&stream, 0), cuStreamDestroy(stream));
    TWICE(cuStreamCreateWithPriority(&stream, 0, 0), OLD(cuStreamDestroy, stream));
    TWICE(cuEventCreate(&event, 0), cuEventDestroy(event));
    TWICE(cuIpcOpenEventHandle(&event, (CUipcEventHandle){{1}}), OLD(cuEventDestroy, event));
    TWICE(cuTexObjectCreate(&texture, &(CUDA_RESOURCE_DESC){0}, NULL, NULL), cuTexObjectDestroy(texture));
    TWICE(cuSurfObjectCreate(&texture, &(CUDA_RESOURCE_DESC){0}), cuSurfObjectDestroy(texture));
    cuGreenCtxCreate(&green, NULL, 0, 0), cuGreenCtxDestroy(green), cuGreenCtxCreate(&green, NULL, 0, 0);
    cuCtxFromGreenCtx(&context, green), cuGreenCtxStreamCreate(&stream, green, 0, 0);
}

static void contexts(void)
{
    CUcontext context;
    TWICE(cuCtxCreate(&context, NULL, 0, 0), cuCtxDestroy(context));
    TWICE(OLD(cuCtxCreate_v2, &context, 0L, 0L), OLD(cuCtxDestroy, context));
    OLD(cuCtxCreate_v3, &context, NULL, 0L, 0L, 0L);
    cuCtxEnablePeerAccess(context, 0), cuCtxDisablePeerAccess(context);
    for (int way = 0; way < 4; way++) {
        cuDevicePrimaryCtxRetain(&context, 1), cuCtxSetCurrent(context), cuMemAlloc(&p, 501);
        if (way == 0)
            cuDevicePrimaryCtxRelease(1);
        if (way == 1)
            OLD(cuDevicePrimaryCtxRelease, 1);
        if (way == 2)
            cuDevicePrimaryCtxReset(1);
        if (way == 3)
            OLD(cuDevicePrimaryCtxReset, 1);
    }
    cuCtxSetCurrent(primary);
}

/* 41 copies, of which 8 wait, and 4 other waits. */
static void work(void)
{
    size_t available, total;
    CUDA_MEMCPY2D flat = {0};
    CUDA_MEMCPY3D cube = {0};
    CUDA_MEMCPY3D_PEER peer = {0};
    cuMemGetInfo(&available, &total), cuCtxSynchronize(), cuCtxSynchronize_v2(primary);
    cuStreamSynchronize(NULL), cuEventSynchronize(NULL);
    cuMemcpy(0, 0, 0), cuMemcpyDtoH(NULL, 0, 0), cuMemcpyHtoD(0, NULL, 0), cuMemcpyHtoA(NULL, 0, NULL, 0);
    cuMemcpyAtoH(NULL, NULL, 0, 0), cuMemcpy2D(&flat), cuMemcpy2DUnaligned(&flat), cuMemcpy3D(&cube);
    cuMemcpyDtoD(0, 0, 0), cuMemcpyPeer(0, NULL, 0, NULL, 0), cuMemcpy3DPeer(&peer);
    cuMemsetD8(0, 0, 0), cuMemsetD16(0, 0, 0), cuMemsetD32(0, 0, 0), cuMemsetD2D8(0, 0, 0, 0, 0);
    cuMemcpyAsync(0, 0, 0, NULL), cuMemcpyDtoHAsync(NULL, 0, 0, NULL), cuMemcpyDtoDAsync(0, 0, 0, NULL);
    cuMemcpyPeerAsync(0, NULL, 0, NULL, 0, NULL), cuMemcpyHtoDAsync(0, NULL, 0, NULL);
    cuMemcpy2DAsync(&flat, NULL), cuMemcpy3DAsync(&cube, NULL), cuMemcpy3DPeerAsync(&peer, NULL);
    cuMemcpyBatchAsync(NULL, NULL, NULL, 0, NULL, NULL, 0, NULL), cuMemcpy3DBatchAsync(0, NULL, 0, NULL);
    OLD_PTSZ(cuMemcpyBatchAsync, NULL, NULL, NULL, 0L);
    OLD_PTSZ(cuMemcpy3DBatchAsync, 0L);
    cuMemsetD8Async(0, 0, 0, NULL), cuMemsetD16Async(0, 0, 0, NULL), cuMemsetD32Async(0, 0, 0, NULL);
    cuMemsetD2D8Async(0, 0, 0, 0, 0, NULL), cuMemsetD2D16Async(0, 0, 0, 0, 0, NULL),
        cuMemsetD2D32Async(0, 0, 0, 0, 0, NULL);
    cuMemsetD2D16(0, 0, 0, 0, 0), cuMemsetD2D32(0, 0, 0, 0, 0), cuMemBatchDecompressAsync(NULL, 0, 0, NULL, NULL);
    cuMemcpyDtoA(NULL, 0, 0, 0), cuMemcpyAtoD(0, NULL, 0, 0), cuMemcpyAtoA(NULL, 0, NULL, 0, 0);
    cuMemcpyHtoAAsync(NULL, 0, NULL, 0, NULL), cuMemcpyAtoHAsync(NULL, NULL, 0, 0, NULL);
}

/* These make and release nothing. test_uses.py holds what each one names against its prototype. 4 are launches. */
static void uses(void)
{
    CUDA_KERNEL_NODE_PARAMS kernel = {0};
    cuMemPrefetchAsync(0, 0, GPU, 0, NULL), cuPointerGetAttribute(NULL, 0, 0), cuPointerGetAttributes(0, NULL, NULL, 0);
    OLD_PTSZ(cuMemPrefetchAsync, 0L);
    cuEventRecord(NULL, NULL), cuEventRecordWithFlags(NULL, NULL, 0), cuEventQuery(NULL),
        cuEventElapsedTime(NULL, NULL, NULL);
    OLD(cuEventElapsedTime, NULL, NULL, NULL);
    cuStreamWaitEvent(NULL, NULL, 0), cuStreamQuery(NULL), cuStreamWaitValue32(NULL, 0, 0, 0);
    cuStreamWaitValue64(NULL, 0, 0, 0), cuStreamWriteValue32(NULL, 0, 0, 0), cuStreamWriteValue64(NULL, 0, 0, 0);
    cuIpcGetMemHandle(NULL, 0), cuIpcGetEventHandle(NULL, NULL), cuMemPoolExportPointer(NULL, 0);
    cuMemGetHandleForAddressRange(NULL, 0, 0, 1, 0), cuMipmappedArrayGetLevel(NULL, NULL, 0);
    cuTexRefSetAddress(NULL, NULL, 0, 0), cuTexRefSetAddress2D(NULL, NULL, 0, 0), cuTexRefSetArray(NULL, NULL, 0);
    cuTexRefSetMipmappedArray(NULL, NULL, 0), cuSurfRefSetArray(NULL, NULL, 0);
    cuLaunch(NULL), cuLaunchGrid(NULL, 1, 1), cuLaunchGridAsync(NULL, 1, 1, NULL),
        cuLaunchCooperativeKernelMultiDevice(NULL, 0, 0);
    cuGraphExecKernelNodeSetParams(NULL, NULL, &kernel),
        cuGraphExecMemcpyNodeSetParams(NULL, NULL, &(CUDA_MEMCPY3D){0}, NULL);
    OLD(cuGraphExecKernelNodeSetParams, NULL, NULL, &kernel);
    cuGraphExecMemsetNodeSetParams(NULL, NULL, &(CUDA_MEMSET_NODE_PARAMS){0}, NULL);
    cuGraphExecChildGraphNodeSetParams(NULL, NULL, NULL), cuGraphExecNodeSetParams(NULL, NULL, &(CUgraphNodeParams){0});
    cuGraphExecEventWaitNodeSetEvent(NULL, NULL, NULL), cuGraphExecEventRecordNodeSetEvent(NULL, NULL, NULL);
}

int main(void)
{
    CUresult (*init)(unsigned);
    cuGetProcAddress("cuInit", (void **)&init, CUDA_VERSION, 0, NULL);
    OLD(cuGetProcAddress, "cuInit", &init, 11030, 0L);
    init(0), cuInit(0), cuDevicePrimaryCtxRetain(&primary, 0), cuCtxSetCurrent(primary);
    blocks(), arrays(), pools(), virtual_memory(), imports(), graphs(), code(), handles(), contexts(), work(), uses();
    newer_calls();
    return 0;
}
