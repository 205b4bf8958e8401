/* The program hands out a block from its own arena and never takes it back. The driver sees no
 * leak, unless the arena is kept too. With "nvtx" the arena and the block are announced to tools,
 * and with "fixed" the block is taken back. */
#include <cuda_runtime_api.h>
#include <nvtx3/nvToolsExtMem.h>

#include "../common.h"

#define ANNOUNCEMENT(type) .extCompatID = NVTX_EXT_COMPATID_MEM, .structSize = sizeof(type)

int main(int argc, char **argv)
{
    void *arena;
    start(argv);
    CHECK(cudaMalloc(&arena, 64 * MIB)); /* LEAK */
    nvtxMemVirtualRangeDesc_t whole = {64 * MIB, arena}, block = {5 * MIB, (char *)arena + MIB};
    if (given("nvtx")) {
        nvtxDomainHandle_t domain = nvtxDomainCreateA("arena");
        nvtxMemHeapDesc_t heap = {ANNOUNCEMENT(nvtxMemHeapDesc_t), .usage = NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR,
                                  .type = NVTX_MEM_TYPE_VIRTUAL_ADDRESS, .typeSpecificDescSize = sizeof whole,
                                  .typeSpecificDesc = &whole};
        nvtxMemRegionsRegisterBatch_t taken = {ANNOUNCEMENT(nvtxMemRegionsRegisterBatch_t),
                                               .regionType = NVTX_MEM_TYPE_VIRTUAL_ADDRESS,
                                               .heap = nvtxMemHeapRegister(domain, &heap), .regionCount = 1,
                                               .regionDescElementSize = sizeof block, .regionDescElements = &block};
        nvtxMemRegionsRegister(domain, &taken); /* LEAK */
        nvtxMemRegionsUnregisterBatch_t returned = {ANNOUNCEMENT(nvtxMemRegionsUnregisterBatch_t),
                                                    .refType = NVTX_MEM_REGION_REF_TYPE_POINTER, .refCount = 1,
                                                    .refElementSize = sizeof(nvtxMemRegionRef_t),
                                                    .refElements = &(nvtxMemRegionRef_t){block.ptr}};
        if (given("fixed"))
            nvtxMemRegionsUnregister(domain, &returned);
    }
    printf("handed out %zu bytes at %p\n", block.size, block.ptr); /* LEAK */
    if (!given("keep-arena"))
        CHECK(cudaFree(arena));
    return finish();
}
