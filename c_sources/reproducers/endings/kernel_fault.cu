/* A kernel traps while a block is live. The context is then unusable, and every later call fails,
 * the free included. */
#include "../common.h"

__global__ void fail() { __trap(); }

int main(int argc, char **argv)
{
    void *block;
    start(argv);
    CHECK(cudaMalloc(&block, 64 * MIB)); /* LEAK */
    finish();
    fail<<<1, 1>>>();
    printf("the kernel: %s\n", cudaGetErrorName(cudaDeviceSynchronize()));
    CHECK(cudaFree(block));
    return 0;
}
