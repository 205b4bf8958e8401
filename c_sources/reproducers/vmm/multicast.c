/* An allocation is bound to a multicast object. Its handle is released, but it is never unbound. */
#include <cuda.h>

#include "../common.h"

int main(int argc, char **argv)
{
    CUmulticastObjectProp group = {.numDevices = 1, .size = 512 * MIB};
    CUmemAllocationProp where = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemGenericAllocationHandle multicast, memory;
    start(argv);
    CUresult refusal = cuMulticastCreate(&multicast, &group);
    if (refusal) {
        printf("this GPU makes no multicast object for one device: error %d\n", refusal);
        return 77;
    }
    CHECK(cuMulticastAddDevice(multicast, 0));
    CHECK(cuMemCreate(&memory, group.size, &where, 0)); /* LEAK */
    CHECK(cuMulticastBindMem(multicast, 0, memory, 0, group.size, 0));
    CHECK(cuMemRelease(memory));
    if (given("fixed")) {
        CHECK(cuMulticastUnbind(multicast, 0, 0, group.size));
        CHECK(cuMemRelease(multicast));
    }
    return finish();
}
