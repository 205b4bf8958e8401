/* A block is live when the device is reset. The reset takes a plain block back, but the program
 * never freed it. A stream-ordered block belongs to no context, and survives. */
#include <cuda_runtime_api.h>

#include "../common.h"

int main(int argc, char **argv)
{
    arguments = argv;
    for (size_t i = 0; i < number("rounds", 1); i++) {
        void *block;
        start(argv);
        if (given("async"))
            CHECK(cudaMallocAsync(&block, 64 * MIB, 0)); /* LEAK */
        else
            CHECK(cudaMalloc(&block, 64 * MIB)); /* LEAK */
        if (given("fixed"))
            CHECK(cudaFree(block));
        CHECK(cudaDeviceSynchronize());
        finish();
        CHECK(cudaDeviceReset());
        if (given("free-later"))
            CHECK(cudaFree(block));
    }
    return 0;
}
