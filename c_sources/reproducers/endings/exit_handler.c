/* A block is allocated by an exit handler, after main has returned. */
#include <cuda.h>

#include "../common.h"

static void save_state(void)
{
    CUdeviceptr scratch;
    CHECK(cuMemAlloc(&scratch, 64 * MIB)); /* LEAK */
    if (given("fixed"))
        CHECK(cuMemFree(scratch));
    finish();
}

int main(int argc, char **argv)
{
    start(argv);
    return atexit(save_state);
}
