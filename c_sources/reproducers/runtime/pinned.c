/* Pinned host memory is never freed. The device's free memory does not move, but it is a leak. */
#include <cuda_runtime_api.h>

#include "../common.h"

int main(int argc, char **argv)
{
    void *block;
    start(argv);
    CHECK(cudaMallocHost(&block, 64 * MIB)); /* LEAK */
    if (given("fixed"))
        CHECK(cudaFreeHost(block));
    return finish();
}
