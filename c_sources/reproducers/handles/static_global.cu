/* A 64 MiB __device__ variable costs memory once, and belongs to the runtime's own module. */
#include "../common.h"

__device__ char table[64 * MIB];

__global__ void touch() { table[threadIdx.x] = 1; }

int main(int argc, char **argv)
{
    start(argv);
    touch<<<1, 1>>>();
    CHECK(cudaGetLastError());
    CHECK(cudaDeviceSynchronize());
    return finish();
}
