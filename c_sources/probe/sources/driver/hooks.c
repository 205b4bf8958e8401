/* The hook table: each driver call's meter policy, cause, ledger kind, decoder and arguments.
 * tests/probe/test_hook_coverage.py holds it against the toolkit's list of driver calls. */
#include "hooks.h"

#include "decode.h"
#include "metering.h"

/* cuda.h turns these names into their newest versions. Older programs still call the old ones. */
#undef cuMemHostRegister
#undef cuIpcOpenMemHandle
#undef cuGraphInstantiate
#undef cuGraphAddNode
#undef cuStreamDestroy
#undef cuEventDestroy
#undef cuCtxDestroy
#undef cuDevicePrimaryCtxRelease
#undef cuDevicePrimaryCtxReset

#define AT(call, field) offsetof(call##_params, field)
#define ROW(call, policy, cause, kind, before, after, ...) \
    {#call, CUPTI_DRIVER_TRACE_CBID_##call, policy, cause, KIND_##kind, before, after, __VA_ARGS__}

#define MAKES(call, policy, cause, kind, decoder, a, b, c) \
    ROW(call, policy, cause, kind, NULL, decoder, AT(call, a), AT(call, b), AT(call, c))
#define BLOCK(call, kind, out, size) MAKES(call, BATCHED, "", kind, made_block, out, size, size)
#define HANDLE(call, policy, cause, kind, out) MAKES(call, policy, cause, kind, made_handle, out, out, out)
#define DROPS(call, policy, cause, kind, before, after, a, b) \
    ROW(call, policy, cause, kind, before, after, AT(call, a), AT(call, b), 0)
#define FREES(call, policy, cause, kind, key) DROPS(call, policy, cause, kind, take, dropped, key, key)
#define PLAIN(call, policy, cause, decoder) ROW(call, policy, cause, NONE, NULL, decoder, 0, 0, 0)
#define METERED(call, cause) PLAIN(call, AROUND, cause, NULL)
#define USES(call, policy, cause, before, after, object) \
    ROW(call, policy, cause, NONE, before, after, AT(call, object), 0, 0)
#define LOADS(call, object) USES(call, FIRST, "module", uses_code, NULL, object)
#define LOOKS_UP(call, policy, whole, part) \
    ROW(call, policy, "module", NONE, uses_code, found_part, AT(call, whole), AT(call, part), 0)
#define LAUNCHES(call, object) USES(call, LAUNCH, "launch", launches_code, NULL, object)
/* The executable is the first argument; its name differs between the entry points. */
#define ON_GRAPH(call, policy, decoder) ROW(call, policy, "graph", NONE, uses_graph, decoder, 0, 0, 0)
#define COPIES(call, policy) PLAIN(call, policy, "", NULL)
#define READS(call, policy, source) USES(call, policy, "", NULL, copied_from, source)
#define WAITS(call, decoder) PLAIN(call, WAIT, "", decoder)

/* Each of these also has an entry point for per-thread default streams. */
#define PTSZ(row, call, ...) row(call, __VA_ARGS__), row(call##_ptsz, __VA_ARGS__)
#define PTDS(row, call, ...) row(call, __VA_ARGS__), row(call##_ptds, __VA_ARGS__)

const struct hook HOOKS[] = {
    /* Blocks */
    BLOCK(cuMemAlloc_v2, DEVICE, dptr, bytesize),
    BLOCK(cuMemAllocManaged, MANAGED, dptr, bytesize),
    BLOCK(cuMemAllocHost_v2, PINNED, pp, bytesize),
    BLOCK(cuMemHostAlloc, PINNED, pp, bytesize),
    MAKES(cuMemAllocPitch_v2, BATCHED, "", DEVICE, made_pitched, dptr, pPitch, Height),
    MAKES(cuMemHostRegister, BATCHED, "", REGISTERED, registered, p, bytesize, bytesize),
    MAKES(cuMemHostRegister_v2, BATCHED, "", REGISTERED, registered, p, bytesize, bytesize),
    FREES(cuMemFree_v2, BATCHED, "", DEVICE, dptr),
    FREES(cuMemFreeHost, BATCHED, "", PINNED, p),
    FREES(cuMemHostUnregister, BATCHED, "", REGISTERED, p),

    /* Arrays */
    MAKES(cuArrayCreate_v2, BATCHED, "", ARRAY, made_array, pHandle, pAllocateArray, pHandle),
    MAKES(cuArray3DCreate_v2, BATCHED, "", ARRAY, made_array_3d, pHandle, pAllocateArray, pHandle),
    MAKES(cuMipmappedArrayCreate, BATCHED, "", MIPMAP, made_mipmap, pHandle, pMipmappedArrayDesc,
          numMipmapLevels),
    FREES(cuArrayDestroy, BATCHED, "", ARRAY, hArray),
    FREES(cuMipmappedArrayDestroy, BATCHED, "", MIPMAP, hMipmappedArray),

    /* Pools */
    PTSZ(MAKES, cuMemAllocAsync, POOLED, "", POOLED, made_async, dptr, bytesize, hStream),
    PTSZ(MAKES, cuMemAllocFromPoolAsync, POOLED, "", POOLED, made_from_pool, dptr, bytesize, hStream),
    PTSZ(DROPS, cuMemFreeAsync, POOLED, "", POOLED, take_async, dropped, dptr, hStream),
    MAKES(cuMemPoolCreate, POOLED, "", POOL, made_pool, pool, poolProps, pool),
    DROPS(cuMemPoolDestroy, POOLED, "", POOL, take_pool, dropped, pool, pool),
    PLAIN(cuMemPoolTrimTo, POOLED, "", metering_checkpoint),
    PLAIN(cuDeviceGraphMemTrim, POOLED, "", metering_checkpoint),

    /* Virtual memory management */
    MAKES(cuMemCreate, BATCHED, "", VMM, vmm_created, handle, size, prop),
    MAKES(cuMemRetainAllocationHandle, QUIET, "", NONE, vmm_retained, handle, handle, handle),
    MAKES(cuMemMap, BATCHED, "", NONE, vmm_mapped, ptr, size, handle),
    DROPS(cuMemUnmap, BATCHED, "", VMM, vmm_unmap, vmm_unmapped, ptr, size),
    DROPS(cuMemRelease, BATCHED, "", VMM, vmm_release, vmm_released, handle, handle),
    PLAIN(cuMemExportToShareableHandle, QUIET, "", vmm_exported),

    /* Memory of other processes and other APIs */
    MAKES(cuIpcOpenMemHandle, AROUND, "import", IPC, opened_ipc, pdptr, pdptr, pdptr),
    MAKES(cuIpcOpenMemHandle_v2, AROUND, "import", IPC, opened_ipc, pdptr, pdptr, pdptr),
    MAKES(cuMemPoolImportPointer, AROUND, "import", IPC, opened_ipc, ptr_out, ptr_out, ptr_out),
    FREES(cuIpcCloseMemHandle, AROUND, "import", IPC, dptr),
    HANDLE(cuMemImportFromShareableHandle, AROUND, "import", IMPORTED, handle),
    HANDLE(cuMemPoolImportFromShareableHandle, AROUND, "import", POOL, pool_out),
    HANDLE(cuImportExternalMemory, AROUND, "import", EXTERNAL, extMem_out),
    FREES(cuDestroyExternalMemory, AROUND, "import", EXTERNAL, extMem),
#if CUDA_VERSION >= 12010
    HANDLE(cuMulticastCreate, AROUND, "import", IMPORTED, mcHandle),
#endif

    /* Graphs */
    PTSZ(PLAIN, cuStreamBeginCapture_v2, QUIET, "", capture_began),
    MAKES(cuGraphAddMemAllocNode, QUIET, "", GRAPH, added_alloc_node, nodeParams, nodeParams, nodeParams),
    MAKES(cuGraphInstantiate, AROUND, "graph", GRAPH_EXEC, instantiated, phGraphExec, hGraph, hGraph),
    MAKES(cuGraphInstantiate_v2, AROUND, "graph", GRAPH_EXEC, instantiated, phGraphExec, hGraph, hGraph),
    MAKES(cuGraphInstantiateWithFlags, AROUND, "graph", GRAPH_EXEC, instantiated, phGraphExec, hGraph, hGraph),
    PTSZ(MAKES, cuGraphInstantiateWithParams, AROUND, "graph", GRAPH_EXEC, instantiated, phGraphExec,
         hGraph, hGraph),
    MAKES(cuGraphExecUpdate_v2, QUIET, "", NONE, graph_updated, hGraphExec, hGraph, hGraph),
    PTSZ(ON_GRAPH, cuGraphUpload, FIRST, NULL),
    PTSZ(ON_GRAPH, cuGraphLaunch, LAUNCH, graph_launched),
    DROPS(cuGraphExecDestroy, AROUND, "graph", GRAPH_EXEC, take, graph_dropped, hGraphExec, hGraphExec),
#if CUDA_VERSION >= 12020
    MAKES(cuGraphAddNode, QUIET, "", GRAPH, added_node, nodeParams, nodeParams, nodeParams),
#endif
#if CUDA_VERSION >= 12030
    MAKES(cuGraphAddNode_v2, QUIET, "", GRAPH, added_node, nodeParams, nodeParams, nodeParams),
    PTSZ(PLAIN, cuStreamBeginCaptureToGraph, QUIET, "", capture_began),
#endif

    /* Code. With lazy loading, a module's memory is taken when something in it is first used. */
    HANDLE(cuModuleLoad, AROUND, "module", MODULE, module),
    HANDLE(cuModuleLoadData, AROUND, "module", MODULE, module),
    HANDLE(cuModuleLoadDataEx, AROUND, "module", MODULE, module),
    HANDLE(cuModuleLoadFatBinary, AROUND, "module", MODULE, module),
    HANDLE(cuLibraryLoadData, AROUND, "module", LIBRARY, library),
    HANDLE(cuLibraryLoadFromFile, AROUND, "module", LIBRARY, library),
    DROPS(cuModuleUnload, AROUND, "module", MODULE, take, metering_forget_objects, hmod, hmod),
    DROPS(cuLibraryUnload, AROUND, "module", LIBRARY, take, metering_forget_objects, library, library),
    LOOKS_UP(cuModuleGetFunction, AROUND, hmod, hfunc),
    LOOKS_UP(cuLibraryGetModule, FIRST, library, pMod),
    LOOKS_UP(cuLibraryGetKernel, QUIET, library, pKernel),
    LOOKS_UP(cuKernelGetFunction, FIRST, kernel, pFunc),
    LOADS(cuModuleGetGlobal_v2, hmod),
    LOADS(cuLibraryGetGlobal, library),
    LOADS(cuLibraryGetManaged, library),
    LOADS(cuKernelGetAttribute, kernel),
    LOADS(cuKernelSetAttribute, kernel),
    LOADS(cuFuncGetAttribute, hfunc),
    LOADS(cuFuncSetAttribute, hfunc),
    LOADS(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, func),
#if CUDA_VERSION >= 12040
    LOADS(cuFuncLoad, function),
#endif

    /* Launches, and the limits that size local memory and the device heap */
    PTSZ(LAUNCHES, cuLaunchKernel, f),
    PTSZ(LAUNCHES, cuLaunchKernelEx, f),
    PTSZ(LAUNCHES, cuLaunchCooperativeKernel, f),
    PLAIN(cuCtxSetLimit, AROUND, "limit", metering_forget_objects),

    /* Streams, events, textures */
    HANDLE(cuStreamCreate, AROUND, "stream", STREAM, phStream),
    HANDLE(cuStreamCreateWithPriority, AROUND, "stream", STREAM, phStream),
    FREES(cuStreamDestroy, AROUND, "stream", STREAM, hStream),
    FREES(cuStreamDestroy_v2, AROUND, "stream", STREAM, hStream),
    HANDLE(cuEventCreate, QUIET, "event", EVENT, phEvent),
    HANDLE(cuIpcOpenEventHandle, QUIET, "event", EVENT, phEvent),
    FREES(cuEventDestroy, QUIET, "event", EVENT, hEvent),
    FREES(cuEventDestroy_v2, QUIET, "event", EVENT, hEvent),
    HANDLE(cuTexObjectCreate, AROUND, "texture", TEXTURE, pTexObject),
    HANDLE(cuSurfObjectCreate, AROUND, "texture", SURFACE, pSurfObject),
    FREES(cuTexObjectDestroy, AROUND, "texture", TEXTURE, texObject),
    FREES(cuSurfObjectDestroy, AROUND, "texture", SURFACE, surfObject),

    /* Contexts */
    HANDLE(cuCtxCreate_v2, AROUND, "context", CONTEXT, pctx),
    HANDLE(cuCtxCreate_v3, AROUND, "context", CONTEXT, pctx),
    FREES(cuCtxDestroy, AROUND, "context", CONTEXT, ctx),
    FREES(cuCtxDestroy_v2, AROUND, "context", CONTEXT, ctx),
    METERED(cuDevicePrimaryCtxRetain, "context"),
    METERED(cuDevicePrimaryCtxRelease, "context"),
    METERED(cuDevicePrimaryCtxRelease_v2, "context"),
    METERED(cuDevicePrimaryCtxReset, "context"),
    METERED(cuDevicePrimaryCtxReset_v2, "context"),
    METERED(cuCtxEnablePeerAccess, "peer"),
    METERED(cuCtxDisablePeerAccess, "peer"),
#if CUDA_VERSION >= 12040
    HANDLE(cuGreenCtxCreate, AROUND, "green-context", GREEN_CONTEXT, phCtx),
    FREES(cuGreenCtxDestroy, AROUND, "green-context", GREEN_CONTEXT, hCtx),
    METERED(cuCtxFromGreenCtx, "green-context"),
#endif
#if CUDA_VERSION >= 12050
    HANDLE(cuCtxCreate_v4, AROUND, "context", CONTEXT, pctx),
    HANDLE(cuGreenCtxStreamCreate, AROUND, "stream", STREAM, phStream),
#endif

    /* Work: the clocks that growth is measured against. A wait is where a pool gives memory back. */
    PLAIN(cuMemGetInfo_v2, POOLED, "", metering_checkpoint),
    WAITS(cuCtxSynchronize, metering_checkpoint),
    PTSZ(WAITS, cuStreamSynchronize, metering_checkpoint),
    WAITS(cuEventSynchronize, NULL),
    PTDS(READS, cuMemcpy, BLOCKING_COPY, src),
    PTDS(COPIES, cuMemcpyHtoD_v2, BLOCKING_COPY),
    PTDS(READS, cuMemcpyDtoH_v2, BLOCKING_COPY, srcDevice),
    PTDS(READS, cuMemcpyDtoD_v2, COPY, srcDevice),
    PTDS(COPIES, cuMemcpy2D_v2, BLOCKING_COPY),
    PTDS(COPIES, cuMemcpy2DUnaligned_v2, BLOCKING_COPY),
    PTDS(COPIES, cuMemcpy3D_v2, BLOCKING_COPY),
    PTDS(COPIES, cuMemsetD8_v2, COPY),
    PTDS(COPIES, cuMemsetD32_v2, COPY),
    PTSZ(READS, cuMemcpyAsync, COPY, src),
    PTSZ(COPIES, cuMemcpyHtoDAsync_v2, COPY),
    PTSZ(READS, cuMemcpyDtoHAsync_v2, COPY, srcDevice),
    PTSZ(READS, cuMemcpyDtoDAsync_v2, COPY, srcDevice),
    PTSZ(COPIES, cuMemcpy2DAsync_v2, COPY),
    PTSZ(COPIES, cuMemcpy3DAsync_v2, COPY),
    PTSZ(COPIES, cuMemsetD8Async, COPY),
    PTSZ(COPIES, cuMemsetD32Async, COPY),
#if CUDA_VERSION >= 13000
    WAITS(cuCtxSynchronize_v2, metering_checkpoint),
#endif
};

const size_t HOOK_COUNT = COUNT_OF(HOOKS);
