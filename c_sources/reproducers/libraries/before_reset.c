/* A cuSOLVER handle is never destroyed, and the program ends with cudaDeviceReset, as many samples do.
 * The reset gives the memory back, but only because it destroys the whole context. */
#include <cuda_runtime_api.h>
#include <cusolverDn.h>

#include "../common.h"

int main(int argc, char **argv)
{
    cusolverDnHandle_t handle;
    start(argv);
    CHECK(cusolverDnCreate(&handle)); /* LEAK */
    if (given("fixed"))
        CHECK(cusolverDnDestroy(handle));
    finish();
    CHECK(cudaDeviceReset());
    return 0;
}
