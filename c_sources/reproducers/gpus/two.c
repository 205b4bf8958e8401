/* Works on the second GPU, after a first call has made a context on the first.
 *
 *   stray  nothing else happens on the first GPU
 *   peer   the second GPU reads a block of the first
 */
#include <cuda.h>

#include "../common.h"

int main(int argc, char **argv)
{
    int count, can_access;
    CUcontext first, second;
    CUdeviceptr source = 0, block;
    start(argv);
    CHECK(cuDeviceGetCount(&count));
    if (count < 2)
        return puts("needs two GPUs"), 77;
    CHECK(cuCtxGetCurrent(&first));
    if (given("peer")) {
        CHECK(cuDeviceCanAccessPeer(&can_access, 1, 0));
        if (!can_access)
            return puts("needs peer access between the first two GPUs"), 77;
        CHECK(cuMemAlloc(&source, 64 * MIB));
    }

    CHECK(cuDevicePrimaryCtxRetain(&second, 1));
    CHECK(cuCtxSetCurrent(second));
    free_at_start = free_bytes();
    CHECK(cuMemAlloc(&block, 64 * MIB)); /* LEAK */
    if (source) {
        CHECK(cuCtxEnablePeerAccess(first, 0));
        CHECK(cuMemcpyPeer(block, second, source, first, 64 * MIB));
        CHECK(cuCtxSynchronize());
        CHECK(cuMemFree(source));
    }
    if (given("fixed"))
        CHECK(cuMemFree(block));
    return finish();
}
