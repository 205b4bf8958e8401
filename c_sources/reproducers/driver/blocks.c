/* A block from the driver API is never freed. The argument chooses the call. */
#include <cuda.h>

#include "../common.h"

int main(int argc, char **argv)
{
    CUdeviceptr block = 0;
    void *pinned;
    size_t pitch;
    start(argv);
    if (given("pitched"))
        CHECK(cuMemAllocPitch(&block, &pitch, 8000, 8192, 4)); /* LEAK */
    else if (given("managed"))
        CHECK(cuMemAllocManaged(&block, 64 * MIB, CU_MEM_ATTACH_HOST)); /* LEAK */
    else if (given("mapped-host"))
        CHECK(cuMemHostAlloc(&pinned, 64 * MIB, CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED)); /* LEAK */
    else if (given("async"))
        CHECK(cuMemAllocAsync(&block, 64 * MIB, 0)); /* LEAK */
    else
        CHECK(cuMemAlloc(&block, number("bytes", 64 * MIB))); /* LEAK */
    if (given("fixed"))
        CHECK(cuMemFree(block));
    CHECK(cuCtxSynchronize());
    return finish();
}
