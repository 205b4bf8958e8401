/* Two leaks: a 64 MiB VMM handle, and two plain blocks of 32 MiB. A tool that reports 64 MiB seems
 * to have found the handle, if only totals are compared. */
#include <cuda.h>

#include "../common.h"

int main(int argc, char **argv)
{
    CUmemAllocationProp where = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemGenericAllocationHandle handle;
    CUdeviceptr block;
    start(argv);
    CHECK(cuMemCreate(&handle, 64 * MIB, &where, 0)); /* LEAK */
    for (int i = 0; i < 2; i++)
        CHECK(cuMemAlloc(&block, 32 * MIB)); /* LEAK */
    return finish();
}
