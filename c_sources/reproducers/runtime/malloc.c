/* A block from cudaMalloc is never freed. */
#include <cuda_runtime_api.h>

#include "../common.h"

int main(int argc, char **argv)
{
    start(argv);
    for (size_t i = 0; i < number("count", 1); i++) {
        void *block;
        CHECK(cudaMalloc(&block, number("bytes", 64 * MIB))); /* LEAK */
        if (given("fixed"))
            CHECK(cudaFree(block));
    }
    return finish();
}
