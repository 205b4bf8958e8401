/* A sparse array is never destroyed. It holds no memory of its own, unless "tiles" binds an allocation to
 * it. That allocation's handle is released, but the binding keeps its memory. */
#include <cuda.h>

#include "../common.h"

static void bind_tiles(CUarray array, size_t side)
{
    CUmemAllocationProp where = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0},
                                 .allocFlags.usage = CU_MEM_CREATE_USAGE_TILE_POOL};
    CUarrayMapInfo binding = {.resourceType = CU_RESOURCE_TYPE_ARRAY, .resource.array = array,
                              .subresourceType = CU_ARRAY_SPARSE_SUBRESOURCE_TYPE_SPARSE_LEVEL,
                              .subresource.sparseLevel = {.extentWidth = side, .extentHeight = side, .extentDepth = 1},
                              .memOperationType = CU_MEM_OPERATION_TYPE_MAP,
                              .memHandleType = CU_MEM_HANDLE_TYPE_GENERIC, .deviceBitMask = 1};
    CHECK(cuMemCreate(&binding.memHandle.memHandle, side * side * sizeof(float), &where, 0)); /* LEAK */
    CHECK(cuMemMapArrayAsync(&binding, 1, 0));
    CHECK(cuStreamSynchronize(0));
    CHECK(cuMemRelease(binding.memHandle.memHandle));
}

int main(int argc, char **argv)
{
    CUDA_ARRAY3D_DESCRIPTOR shape = {.Width = 4096, .Height = 4096, .Format = CU_AD_FORMAT_FLOAT, .NumChannels = 1,
                                     .Flags = CUDA_ARRAY3D_SPARSE};
    CUarray array;
    int is_supported;
    start(argv);
    CHECK(cuDeviceGetAttribute(&is_supported, CU_DEVICE_ATTRIBUTE_SPARSE_CUDA_ARRAY_SUPPORTED, 0));
    if (!is_supported) {
        puts("this GPU has no sparse arrays");
        return 77;
    }
    CHECK(cuArray3DCreate(&array, &shape)); /* LEAK */
    if (given("tiles"))
        bind_tiles(array, shape.Width);
    if (given("fixed"))
        CHECK(cuArrayDestroy(array));
    return finish();
}
