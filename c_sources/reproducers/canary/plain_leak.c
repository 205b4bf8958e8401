/* One plain block is never freed, and then its context is destroyed. Every leak checker's manual
 * promises to report this, so a tool that does not is blind on this machine. */
#include <cuda.h>

#include "../common.h"

int main(int argc, char **argv)
{
    CUcontext context;
    CUdeviceptr block;
    arguments = argv;
    CHECK(cuInit(0));
    CHECK(create_context(&context));
    free_at_start = free_bytes();
    CHECK(cuMemAlloc(&block, 3 * MIB)); /* LEAK */
    finish();
    CHECK(cuCtxDestroy(context));
    return 0;
}
