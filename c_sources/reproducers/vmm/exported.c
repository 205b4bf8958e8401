/* An allocation is exported as a file descriptor and then released. The descriptor keeps the memory
 * until it is closed, which no CUDA call shows. */
#include <cuda.h>
#include <unistd.h>

#include "../common.h"

int main(int argc, char **argv)
{
    CUmemAllocationProp where = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemGenericAllocationHandle handle;
    int descriptor;
    start(argv);
    CHECK(cuMemCreate(&handle, 64 * MIB, &where, 0));
    CHECK(cuMemExportToShareableHandle(&descriptor, handle, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0));
    CHECK(cuMemRelease(handle));
    if (given("fixed"))
        CHECK(close(descriptor));
    return finish();
}
