/* 2,000 texture objects over one block are never destroyed. The block itself is freed. */
#include <cuda.h>

#include "../common.h"

int main(int argc, char **argv)
{
    CUDA_RESOURCE_DESC resource = {.resType = CU_RESOURCE_TYPE_LINEAR,
                                   .res.linear = {.format = CU_AD_FORMAT_FLOAT, .numChannels = 1, .sizeInBytes = MIB}};
    CUDA_TEXTURE_DESC sampling = {0};
    start(argv);
    CHECK(cuMemAlloc(&resource.res.linear.devPtr, MIB));
    for (int i = 0; i < 2000; i++) {
        CUtexObject texture;
        CHECK(cuTexObjectCreate(&texture, &resource, &sampling, NULL)); /* LEAK */
        if (given("fixed"))
            CHECK(cuTexObjectDestroy(texture));
    }
    CHECK(cuMemFree(resource.res.linear.devPtr));
    return finish();
}
