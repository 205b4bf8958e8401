/* A block is freed into a pool whose release threshold is high, so the pool keeps the memory until
 * it is trimmed. */
#include <cuda_runtime_api.h>
#include <stdint.h>

#include "../common.h"

int main(int argc, char **argv)
{
    struct cudaMemPoolProps where = {.allocType = cudaMemAllocationTypePinned,
                                     .location = {cudaMemLocationTypeDevice, 0}};
    uint64_t keep_all = UINT64_MAX;
    cudaMemPool_t pool;
    void *block;
    start(argv);
    CHECK(given("own") ? cudaMemPoolCreate(&pool, &where) : cudaDeviceGetDefaultMemPool(&pool, 0));
    CHECK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_all));
    CHECK(cudaMallocFromPoolAsync(&block, 64 * MIB, pool, 0));
    CHECK(cudaFreeAsync(block, 0));
    CHECK(cudaStreamSynchronize(0));
    if (given("trim"))
        CHECK(cudaMemPoolTrimTo(pool, 0));
    return finish();
}
