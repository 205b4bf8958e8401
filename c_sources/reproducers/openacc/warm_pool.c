/* A large array is mapped and unmapped, and then a smaller one is mapped and forgotten. A runtime with a
 * pool serves the second from what the first gave back, so that the driver never hears of it. */
#include <cuda.h>
#include <openacc.h>

#include "../common.h"

int main(int argc, char **argv)
{
    const size_t large = 16 * MIB, small = 12 * MIB;
    float *data = calloc(large, sizeof *data);
    CHECK(!data);
    start(argv);
    acc_init(acc_device_nvidia);
#pragma acc enter data create(data[0:large])
#pragma acc exit data delete(data[0:large])
#pragma acc enter data create(data[0:small]) /* LEAK */
    if (given("fixed")) {
#pragma acc exit data delete(data[0:small])
    }
    return finish();
}
