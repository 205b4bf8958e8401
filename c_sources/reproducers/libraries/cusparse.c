/* A cuSPARSE vector is destroyed in the belief that this frees its values. It is only a description of them. */
#include <cuda_runtime_api.h>
#include <cusparse.h>

#include "../common.h"

int main(int argc, char **argv)
{
    const size_t count = 16 * MIB;
    cusparseHandle_t handle;
    cusparseDnVecDescr_t vector;
    void *values;
    start(argv);
    CHECK(cusparseCreate(&handle));
    CHECK(cudaMalloc(&values, count * sizeof(float))); /* LEAK */
    CHECK(cusparseCreateDnVec(&vector, count, values, CUDA_R_32F));
    CHECK(cusparseDestroyDnVec(vector));
    if (given("fixed"))
        CHECK(cudaFree(values));
    CHECK(cusparseDestroy(handle));
    return finish();
}
