/* Four cuBLAS handles are never destroyed. Each owns several device blocks. */
#include <cuda_runtime_api.h>
#include <cublas_v2.h>

#include "../common.h"

int main(int argc, char **argv)
{
    start(argv);
    for (int i = 0; i < 4; i++) {
        cublasHandle_t handle;
        CHECK(cublasCreate(&handle)); /* LEAK */
        if (given("fixed"))
            CHECK(cublasDestroy(handle));
    }
    return finish();
}
