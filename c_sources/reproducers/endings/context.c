/* A block is live when its context ends: the primary context is released, or a second context is
 * destroyed while the primary one lives on. */
#include <cuda.h>

#include "../common.h"

int main(int argc, char **argv)
{
    CUcontext second = NULL;
    CUdeviceptr block;
    start(argv);
    if (given("second"))
        CHECK(create_context(&second));
    CHECK(cuMemAlloc(&block, 64 * MIB)); /* LEAK */
    if (given("fixed"))
        CHECK(cuMemFree(block));
    finish();
    CHECK(second ? cuCtxDestroy(second) : cuDevicePrimaryCtxRelease(0));
    return 0;
}
