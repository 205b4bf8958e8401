/* Four cuRAND generators are never destroyed. Each takes its state from the device when it is first used. */
#include <cuda_runtime_api.h>
#include <curand.h>

#include "../common.h"

int main(int argc, char **argv)
{
    start(argv);
    for (int i = 0; i < 4; i++) {
        curandGenerator_t generator;
        CHECK(curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_XORWOW));
        CHECK(curandGenerateSeeds(generator)); /* LEAK */
        CHECK(cudaDeviceSynchronize());
        if (given("fixed"))
            CHECK(curandDestroyGenerator(generator));
    }
    return finish();
}
