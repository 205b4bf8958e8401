/* A managed block is never freed. It takes device memory only once a kernel has touched it. */
#include "../common.h"

__global__ void touch(char *block) { block[blockIdx.x * 4096] = 1; }

int main(int argc, char **argv)
{
    const size_t bytes = 64 * MIB;
    char *block;
    start(argv);
    CHECK(cudaMallocManaged(&block, bytes)); /* LEAK */
    if (given("touched")) {
        touch<<<bytes / 4096, 1>>>(block);
        CHECK(cudaGetLastError());
        CHECK(cudaDeviceSynchronize());
    }
    if (given("fixed"))
        CHECK(cudaFree(block));
    return finish();
}
