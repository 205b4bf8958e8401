/* A block from a pool of pinned host memory is never freed. */
#include <cuda.h>

#include "../common.h"

int main(int argc, char **argv)
{
    CUmemPoolProps where = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                            .location = {CU_MEM_LOCATION_TYPE_HOST_NUMA, 0}};
    CUmemoryPool pool;
    CUdeviceptr block;
    start(argv);
    if (cuMemPoolCreate(&pool, &where)) {
        puts("this driver has no pools of host memory");
        return 77;
    }
    CHECK(cuMemAllocFromPoolAsync(&block, 64 * MIB, pool, 0)); /* LEAK */
    if (given("fixed"))
        CHECK(cuMemFreeAsync(block, 0));
    CHECK(cuStreamSynchronize(0));
    if (given("fixed"))
        CHECK(cuMemPoolDestroy(pool));
    return finish();
}
