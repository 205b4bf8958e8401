/* A CUDA array of 4096 x 4096 elements is never freed. A checker that counts elements instead of
 * bytes reports 16 MiB whatever their size. */
#include <cuda_runtime_api.h>

#include "../common.h"

int main(int argc, char **argv)
{
    cudaArray_t array;
    start(argv);
    int bits = (int)number("bits", 32), more = given("four-channels") ? bits : 0;
    struct cudaChannelFormatDesc element = {
        bits, more, more, more, bits == 8 ? cudaChannelFormatKindUnsigned : cudaChannelFormatKindFloat};
    CHECK(cudaMallocArray(&array, &element, 4096, 4096, 0)); /* LEAK */
    if (given("fixed"))
        CHECK(cudaFreeArray(array));
    return finish();
}
