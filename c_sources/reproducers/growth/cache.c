/* A cache gains a block with every step and is freed at exit, so no check at exit sees it. With a
 * limit it stops growing early; with "up-front" it is a working set, allocated before the work. */
#include <cuda_runtime_api.h>

#include "../common.h"

enum { STEPS = 100 };

int main(int argc, char **argv)
{
    void *cache[STEPS];
    size_t cached = 0;
    start(argv);
    size_t limit = number("limit", STEPS);
    for (size_t step = 0; step < STEPS; step++) {
        while (cached < limit && cached < STEPS && (cached <= step || given("up-front")))
            CHECK(cudaMalloc(&cache[cached++], 2 * MIB)); /* LEAK */
        CHECK(cudaMemset(cache[step % cached], 0, 2 * MIB));
        CHECK(cudaDeviceSynchronize());
    }
    while (cached)
        CHECK(cudaFree(cache[--cached]));
    return finish();
}
