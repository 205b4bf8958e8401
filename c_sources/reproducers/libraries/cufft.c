/* Four cuFFT plans are never destroyed. Each owns a work area as large as its data. */
#include <cuda_runtime_api.h>
#include <cufft.h>

#include "../common.h"

int main(int argc, char **argv)
{
    start(argv);
    for (int i = 0; i < 4; i++) {
        cufftHandle plan;
        CHECK(cufftPlan1d(&plan, 1 << 22, CUFFT_C2C, 1)); /* LEAK */
        if (given("fixed"))
            CHECK(cufftDestroy(plan));
    }
    return finish();
}
