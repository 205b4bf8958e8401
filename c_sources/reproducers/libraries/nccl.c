/* A communicator of one rank is never destroyed. With "buffer", a block from ncclMemAlloc is never freed
 * instead. NCCL takes both through the virtual memory calls. */
#include <cuda_runtime_api.h>
#include <nccl.h>

#include "../common.h"

int main(int argc, char **argv)
{
    start(argv);
    if (given("buffer")) {
        void *buffer;
        CHECK(ncclMemAlloc(&buffer, 64 * MIB)); /* LEAK */
        if (given("fixed"))
            CHECK(ncclMemFree(buffer));
    } else {
        ncclComm_t communicator;
        CHECK(setenv("NCCL_SOCKET_IFNAME", "lo", false));
        CHECK(ncclCommInitAll(&communicator, 1, NULL)); /* LEAK */
        if (given("fixed"))
            CHECK(ncclCommDestroy(communicator));
    }
    return finish();
}
