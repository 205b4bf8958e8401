/* Physical memory from cuMemCreate is never released. It is taken from the device at once, though
 * it has no address until it is mapped. */
#include <cuda.h>

#include "../common.h"

int main(int argc, char **argv)
{
    CUmemAllocationProp where = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemGenericAllocationHandle handle;
    start(argv);
    if (given("host"))
        where.location.type = CU_MEM_LOCATION_TYPE_HOST_NUMA;
    CHECK(cuMemCreate(&handle, number("bytes", 64 * MIB), &where, 0)); /* LEAK */
    if (given("fixed"))
        CHECK(cuMemRelease(handle));
    return finish();
}
