/* An array from the driver API is never destroyed: one row of floats, a plane of 8-byte pairs, or
 * a block-compressed plane, which holds half a byte for each element. */
#include <cuda.h>

#include "../common.h"

int main(int argc, char **argv)
{
    CUDA_ARRAY_DESCRIPTOR shape = {4096, 2048, CU_AD_FORMAT_FLOAT, 2};
    CUarray array;
    start(argv);
    if (given("row"))
        shape = (CUDA_ARRAY_DESCRIPTOR){65536, 0, CU_AD_FORMAT_FLOAT, 1};
    if (given("compressed"))
        shape = (CUDA_ARRAY_DESCRIPTOR){8192, 8192, CU_AD_FORMAT_BC1_UNORM, 4};
    CHECK(cuArrayCreate(&array, &shape)); /* LEAK */
    if (given("fixed"))
        CHECK(cuArrayDestroy(array));
    return finish();
}
