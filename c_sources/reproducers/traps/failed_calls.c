/* Calls that fail change nothing: an impossible allocation is no leak, and freeing a pointer into
 * the middle of a block is no free. The program handles both errors and exits normally. */
#include <cuda_runtime_api.h>

#include "../common.h"

int main(int argc, char **argv)
{
    void *block;
    start(argv);
    if (given("bad-free")) {
        CHECK(cudaMalloc(&block, 64 * MIB)); /* LEAK */
        CHECK(cudaFree((char *)block + 4096) != cudaErrorInvalidValue);
    } else {
        CHECK(cudaMalloc(&block, (size_t)1 << 50) != cudaErrorMemoryAllocation);
    }
    return finish();
}
