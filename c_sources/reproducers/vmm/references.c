/* A VMM allocation lives until it is both unmapped and released as often as it was retained. The
 * arguments choose which steps are taken; "unmap release" is correct. */
#include <cuda.h>

#include "../common.h"

int main(int argc, char **argv)
{
    const size_t bytes = 64 * MIB;
    CUmemAllocationProp where = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemAccessDesc access = {where.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle handle, again = 0;
    CUdeviceptr address;
    start(argv);
    CHECK(cuMemCreate(&handle, bytes, &where, 0)); /* LEAK */
    CHECK(cuMemAddressReserve(&address, 2 * bytes, 0, 0, 0));
    CHECK(cuMemMap(address, bytes, 0, handle, 0));
    if (!given("no-access"))
        CHECK(cuMemSetAccess(address, bytes, &access, 1));
    if (given("alias")) {
        CHECK(cuMemMap(address + bytes, bytes, 0, handle, 0));
        CHECK(cuMemSetAccess(address + bytes, bytes, &access, 1));
    }
    if (given("retain"))
        CHECK(cuMemRetainAllocationHandle(&again, (void *)address));
    if (given("release"))
        CHECK(cuMemRelease(handle));
    if (given("release-again"))
        CHECK(cuMemRelease(again));
    if (given("unmap"))
        CHECK(cuMemUnmap(address, bytes));
    if (given("unmap") && !given("alias"))
        CHECK(cuMemAddressFree(address, 2 * bytes));
    return finish();
}
