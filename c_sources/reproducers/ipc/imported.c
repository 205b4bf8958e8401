/* An allocation is exported and imported again, as between two libraries of one process. The original and the
 * descriptor are released, but the imported handle is not, and it keeps the memory. */
#include <cuda.h>
#include <stdint.h>
#include <unistd.h>

#include "../common.h"

int main(int argc, char **argv)
{
    const CUmemAllocationHandleType as_file = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    CUmemAllocationProp where = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .requestedHandleTypes = as_file,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemGenericAllocationHandle original, imported;
    int descriptor;
    start(argv);
    CHECK(cuMemCreate(&original, 64 * MIB, &where, 0));
    CHECK(cuMemExportToShareableHandle(&descriptor, original, as_file, 0));
    CHECK(cuMemImportFromShareableHandle(&imported, (void *)(intptr_t)descriptor, as_file)); /* LEAK */
    CHECK(close(descriptor));
    CHECK(cuMemRelease(original));
    if (given("fixed"))
        CHECK(cuMemRelease(imported));
    return finish();
}
