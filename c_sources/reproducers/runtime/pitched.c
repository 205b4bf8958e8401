/* A pitched block is never freed. Rows of 8,000 bytes are padded to 8,192, and the padding is lost
 * with them. */
#include <cuda_runtime_api.h>

#include "../common.h"

int main(int argc, char **argv)
{
    struct cudaPitchedPtr block;
    struct cudaExtent volume = {8000, 512, 16};
    start(argv);
    if (given("3d"))
        CHECK(cudaMalloc3D(&block, volume)); /* LEAK */
    else
        CHECK(cudaMallocPitch(&block.ptr, &block.pitch, 8000, 8192)); /* LEAK */
    if (given("fixed"))
        CHECK(cudaFree(block.ptr));
    return finish();
}
