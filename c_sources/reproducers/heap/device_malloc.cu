/* Four threads call malloc in a kernel and never free. The blocks come from the device heap, an
 * arena that the driver reserves whole, and that no host-side call shows. */
#include "../common.h"

__device__ void *blocks[4];

__global__ void allocate(bool tidy)
{
    blocks[threadIdx.x] = malloc(4096); /* LEAK */
    if (!blocks[threadIdx.x])
        __trap();
    if (tidy)
        free(blocks[threadIdx.x]);
}

int main(int argc, char **argv)
{
    start(argv);
    if (given("large"))
        CHECK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 256 * MIB));
    allocate<<<1, 4>>>(given("fixed"));
    CHECK(cudaGetLastError());
    CHECK(cudaDeviceSynchronize());
    return finish();
}
