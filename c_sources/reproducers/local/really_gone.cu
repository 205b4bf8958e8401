/* Is reserved local memory really gone, or only reported so? This asks for a block that fits only
 * if half of the reservation can be used, before the remedy and after it. */
#include "../common.h"

__global__ void use_stack(int *out, unsigned step)
{
    volatile int local[16384];
    for (unsigned i = 0; i < 16384; i++)
        local[i] = i;
    *out = local[step % 16384];
}

static void try_to_allocate(const char *when, size_t bytes)
{
    void *block;
    cudaError_t status = cudaMalloc(&block, bytes);
    printf("%s: cudaMalloc of %zu MiB: %s\n", when, bytes / MIB, cudaGetErrorName(status));
    CHECK(status == cudaSuccess ? cudaFree(block) : cudaGetLastError() != cudaErrorMemoryAllocation);
}

int main(int argc, char **argv)
{
    int *out;
    start(argv);
    CHECK(cudaMalloc(&out, sizeof *out));
    use_stack<<<1, 1>>>(out, 7);
    CHECK(cudaGetLastError());
    CHECK(cudaFree(out));
    size_t left = free_bytes(), wanted = left + (free_at_start - left) / 2;
    printf("free: %zu MiB before the kernel, %zu MiB after it\n", free_at_start / MIB, left / MIB);
    try_to_allocate("before the remedy", wanted);
    CHECK(cudaDeviceSetLimit(cudaLimitStackSize, 0));
    try_to_allocate("after the remedy", wanted);
    return finish();
}
