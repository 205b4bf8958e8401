/* Raising the stack limit reserves local memory at once, with no kernel at all. */
#include <cuda_runtime_api.h>

#include "../common.h"

int main(int argc, char **argv)
{
    start(argv);
    CHECK(cudaDeviceSetLimit(cudaLimitStackSize, 4096)); /* LEAK */
    return finish();
}
