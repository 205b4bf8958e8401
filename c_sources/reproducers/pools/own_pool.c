/* A block from the program's own pool is never freed. Destroying the pool does not free it: the
 * driver waits for the last block. */
#include <cuda_runtime_api.h>

#include "../common.h"

int main(int argc, char **argv)
{
    struct cudaMemPoolProps where = {.allocType = cudaMemAllocationTypePinned,
                                     .location = {cudaMemLocationTypeDevice, 0}};
    cudaMemPool_t pool;
    void *block;
    start(argv);
    CHECK(cudaMemPoolCreate(&pool, &where));
    CHECK(cudaMallocFromPoolAsync(&block, 64 * MIB, pool, 0)); /* LEAK */
    if (given("fixed"))
        CHECK(cudaFreeAsync(block, 0));
    CHECK(cudaStreamSynchronize(0));
    if (given("destroy"))
        CHECK(cudaMemPoolDestroy(pool));
    return finish();
}
