/* Green contexts are created and destroyed in a loop, and some memory of each never comes back.
 * The correct version makes one and keeps using it. */
#include <cuda.h>

#include "../common.h"

int main(int argc, char **argv)
{
    CUdevResource all, part;
    CUdevResourceDesc description;
    CUgreenCtx green = NULL;
    unsigned groups = 1;
    start(argv);
    CHECK(cuDeviceGetDevResource(0, &all, CU_DEV_RESOURCE_TYPE_SM));
    CHECK(cuDevSmResourceSplitByCount(&part, &groups, &all, NULL, 0, 8));
    CHECK(cuDevResourceGenerateDesc(&description, &part, 1));
    size_t rounds = number("rounds", 16);
    for (size_t i = 1; i <= rounds; i++) {
        if (!green)
            CHECK(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM)); /* LEAK */
        if (given("keep")) {
            green = NULL;
        } else if (!given("fixed") || i == rounds) {
            CHECK(cuGreenCtxDestroy(green));
            green = NULL;
        }
    }
    return finish();
}
