/* Host memory is registered with the driver, and never unregistered. */
#include <cuda_runtime_api.h>

#include "../common.h"

int main(int argc, char **argv)
{
    void *block;
    start(argv);
    CHECK(posix_memalign(&block, 65536, 64 * MIB));
    CHECK(cudaHostRegister(block, 64 * MIB, cudaHostRegisterDefault)); /* LEAK */
    if (given("fixed")) {
        CHECK(cudaHostUnregister(block));
        free(block);
    }
    return finish();
}
