/* Four cuSOLVER handles are never destroyed. Each owns a cuBLAS handle, which the program never sees. */
#include <cuda_runtime_api.h>
#include <cusolverDn.h>

#include "../common.h"

int main(int argc, char **argv)
{
    start(argv);
    for (int i = 0; i < 4; i++) {
        cusolverDnHandle_t handle;
        CHECK(cusolverDnCreate(&handle)); /* LEAK */
        if (given("fixed"))
            CHECK(cusolverDnDestroy(handle));
    }
    return finish();
}
