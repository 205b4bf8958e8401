/* Each request makes a memory pool of its own, and frees its block but not the pool. Every pool keeps the
 * memory that it took for that block. */
#include <cuda.h>

#include "../common.h"

int main(int argc, char **argv)
{
    CUmemPoolProps where = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    cuuint64_t keep_all = ~(cuuint64_t)0;
    start(argv);
    for (int request = 0; request < 8; request++) {
        CUmemoryPool pool;
        CUdeviceptr block;
        CHECK(cuMemPoolCreate(&pool, &where)); /* LEAK */
        CHECK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep_all));
        CHECK(cuMemAllocFromPoolAsync(&block, MIB, pool, 0));
        CHECK(cuMemFreeAsync(block, 0));
        CHECK(cuStreamSynchronize(0));
        if (given("fixed"))
            CHECK(cuMemPoolDestroy(pool));
    }
    return finish();
}
