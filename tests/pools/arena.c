/* An arena that is announced with NVTX's own headers. The first argument says what becomes of its regions. */
#include <cuda.h>
#include <nvtx3/nvToolsExtMem.h>
#include <stdlib.h>
#include <string.h>

#define HEAD(type) .extCompatID = NVTX_EXT_COMPATID_MEM, .structSize = sizeof(type)
#define IS(mode) !strcmp(argv[1], mode)

int main(int argc, char **argv)
{
    CUcontext context;
    CUdeviceptr arena;
    cuInit(0), cuDevicePrimaryCtxRetain(&context, 0), cuCtxSetCurrent(context);
    cuMemAlloc(&arena, 64 << 20); /* arena */
    char *base = (char *)arena + IS("on-host");
    nvtxMemVirtualRangeDesc_t whole = {64 << 20, base}, parts[] = {{1 << 20, base}, {2 << 20, base + (1 << 20)}};
    nvtxMemHeapDesc_t description = {HEAD(nvtxMemHeapDesc_t), .usage = NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR,
                                     .type = NVTX_MEM_TYPE_VIRTUAL_ADDRESS, .typeSpecificDescSize = sizeof whole,
                                     .typeSpecificDesc = &whole};
    nvtxMemHeapHandle_t heap = nvtxMemHeapRegister(NULL, &description);
    nvtxMemRegionHandle_t handles[2];
    nvtxMemRegionsRegisterBatch_t made = {
        HEAD(nvtxMemRegionsRegisterBatch_t), NVTX_MEM_TYPE_VIRTUAL_ADDRESS, heap, 2, sizeof *parts, parts, handles};
    nvtxMemRegionsRegister(NULL, &made); /* regions */
    nvtxMemRegionNameDesc_t name = {
        NVTX_MEM_REGION_REF_TYPE_POINTER, NVTX_MESSAGE_TYPE_ASCII, {parts[1].ptr}, {"halo"}};
    nvtxMemRegionsName(NULL, &(nvtxMemRegionsNameBatch_t){HEAD(nvtxMemRegionsNameBatch_t), 0, 1, sizeof name, &name});
    parts[1].size = 3 << 20;
    nvtxMemRegionsResize(NULL,
                         &(nvtxMemRegionsResizeBatch_t){HEAD(nvtxMemRegionsResizeBatch_t),
                                                        NVTX_MEM_TYPE_VIRTUAL_ADDRESS, 1, sizeof *parts, parts + 1});
    nvtxMemRegionRef_t references[] = {{.handle = handles[0]}, {.handle = handles[1]}};
    nvtxMemRegionsUnregister(
        NULL, &(nvtxMemRegionsUnregisterBatch_t){HEAD(nvtxMemRegionsUnregisterBatch_t), NVTX_MEM_REGION_REF_TYPE_HANDLE,
                                                 IS("returned") ? 2 : 1, sizeof *references, references});
    if (IS("reset"))
        nvtxMemHeapReset(NULL, heap);
    if (!IS("arena-too"))
        cuMemFree(arena);
}
