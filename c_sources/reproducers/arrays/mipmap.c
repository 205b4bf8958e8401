/* A mipmapped array of floats, 4096 x 4096 with four levels, is never freed. */
#include <cuda_runtime_api.h>

#include "../common.h"

int main(int argc, char **argv)
{
    struct cudaChannelFormatDesc element = {32, 0, 0, 0, cudaChannelFormatKindFloat};
    struct cudaExtent extent = {4096, 4096, 0};
    cudaMipmappedArray_t mipmap;
    start(argv);
    CHECK(cudaMallocMipmappedArray(&mipmap, &element, extent, 4, 0)); /* LEAK */
    if (given("fixed"))
        CHECK(cudaFreeMipmappedArray(mipmap));
    return finish();
}
