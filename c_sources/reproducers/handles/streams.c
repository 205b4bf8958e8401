/* 1,000 streams are never destroyed. Each holds about half a MiB of device memory. */
#include <cuda_runtime_api.h>

#include "../common.h"

int main(int argc, char **argv)
{
    start(argv);
    for (int i = 0; i < 1000; i++) {
        cudaStream_t stream;
        CHECK(cudaStreamCreate(&stream)); /* LEAK */
        if (given("fixed"))
            CHECK(cudaStreamDestroy(stream));
    }
    return finish();
}
