/* Data is put on the device more often than it is taken off. The OpenACC runtime makes the context
 * here, unless "own-context" is given. */
#include <cuda.h>
#include <openacc.h>

#include "../common.h"

static int queue(void)
{
    return given("async") ? 1 : acc_async_sync;
}

int main(int argc, char **argv)
{
    const size_t count = 16 * MIB;
    float *data = calloc(count, sizeof *data);
    CUcontext context;
    CHECK(!data);
    arguments = argv;
    if (given("own-context")) {
        CHECK(cuInit(0));
        CHECK(create_context(&context));
    }
    acc_init(acc_device_nvidia);
    free_at_start = free_bytes();
    for (size_t i = 0; i < number("enters", 1); i++) {
#pragma acc enter data copyin(data[0:count]) async(queue()) /* LEAK */
    }
#pragma acc parallel loop present(data[0:count]) async(queue())
    for (size_t i = 0; i < count; i++)
        data[i] += 1;
    for (size_t i = 0; i < number("exits", 0); i++) {
#pragma acc exit data delete(data[0:count]) async(queue())
    }
    if (given("finalize")) {
#pragma acc exit data delete(data[0:count]) finalize
    }
    acc_wait_all();
    return finish();
}
