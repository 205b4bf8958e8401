/* A block is allocated while a green context is current, and is still live when that context is destroyed. */
#include <cuda.h>

#include "../common.h"

int main(int argc, char **argv)
{
    CUdevResource all;
    CUdevResourceDesc description;
    CUgreenCtx green;
    CUcontext context;
    CUdeviceptr block;
    start(argv);
    CHECK(cuDeviceGetDevResource(0, &all, CU_DEV_RESOURCE_TYPE_SM));
    CHECK(cuDevResourceGenerateDesc(&description, &all, 1));
    CHECK(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    CHECK(cuCtxFromGreenCtx(&context, green));
    CHECK(cuCtxPushCurrent(context));
    CHECK(cuMemAlloc(&block, 64 * MIB)); /* LEAK */
    if (given("fixed"))
        CHECK(cuMemFree(block));
    CHECK(cuCtxPopCurrent(&context));
    CHECK(cuGreenCtxDestroy(green));
    return finish();
}
