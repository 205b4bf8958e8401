/* A second context is never destroyed. It holds hundreds of MiB. */
#include <cuda.h>

#include "../common.h"

int main(int argc, char **argv)
{
    CUcontext second;
    start(argv);
    CHECK(create_context(&second)); /* LEAK */
    if (given("fixed"))
        CHECK(cuCtxDestroy(second));
    return finish();
}
