/* An array of floats with more than two dimensions is never freed: a volume, layers or a cube map. */
#include <cuda_runtime_api.h>

#include "../common.h"

int main(int argc, char **argv)
{
    struct cudaChannelFormatDesc element = {32, 0, 0, 0, cudaChannelFormatKindFloat};
    struct cudaExtent extent = {1024, 1024, 16};
    unsigned flags = 0;
    cudaArray_t array;
    start(argv);
    if (given("layered"))
        flags = cudaArrayLayered;
    if (given("cubemap")) {
        flags = cudaArrayCubemap;
        extent.depth = 6;
    }
    CHECK(cudaMalloc3DArray(&array, &element, extent, flags)); /* LEAK */
    if (given("fixed"))
        CHECK(cudaFreeArray(array));
    return finish();
}
