/* Does making, filling and freeing an array and a texture lose host memory each time? With "leaky"
 * the program itself loses a 1 KiB staging buffer a round. */
#include <cuda_runtime_api.h>

#include "../common.h"

int main(int argc, char **argv)
{
    struct cudaChannelFormatDesc element = {32, 0, 0, 0, cudaChannelFormatKindFloat};
    struct cudaResourceDesc source = {.resType = cudaResourceTypeArray};
    struct cudaTextureDesc sampling = {.readMode = cudaReadModeElementType};
    cudaArray_t *array = &source.res.array.array, keeps_the_page;
    start(argv);
    CHECK(cudaMallocArray(&keeps_the_page, &element, 16, 16, 0));
    for (int i = 0; i < 2000; i++) {
        cudaTextureObject_t texture;
        void *staging = malloc(1024); /* LEAK */
        CHECK(!staging);
        memset(staging, 1, 1024);
        CHECK(cudaMallocArray(array, &element, 16, 16, 0));
        CHECK(cudaMemcpy2DToArray(*array, 0, 0, staging, 64, 64, 16, cudaMemcpyHostToDevice));
        CHECK(cudaCreateTextureObject(&texture, &source, &sampling, NULL));
        CHECK(cudaDestroyTextureObject(texture));
        CHECK(cudaFreeArray(*array));
        if (!given("leaky"))
            free(staging);
    }
    CHECK(cudaFreeArray(keeps_the_page));
    return finish();
}
