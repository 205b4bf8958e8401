/* A stream-ordered block is never freed. This program uses the per-thread default stream, so the
 * runtime calls the driver's _ptsz entry points. */
#define CUDA_API_PER_THREAD_DEFAULT_STREAM 1
#include <cuda_runtime_api.h>

#include "../common.h"

int main(int argc, char **argv)
{
    void *block;
    start(argv);
    CHECK(cudaMallocAsync(&block, 64 * MIB, 0)); /* LEAK */
    if (given("fixed"))
        CHECK(given("plain-free") ? cudaFree(block) : cudaFreeAsync(block, 0));
    CHECK(cudaStreamSynchronize(0));
    return finish();
}
