/* cuMemAlloc is called inside one OpenACC data region, and the block is never freed. The argument
 * names the region's clause. */
#include <cuda.h>
#include <openacc.h>

#include "../common.h"

static float data[1024];

static void allocate_in(const char *clause)
{
    CUdeviceptr block;
    if (given(clause))
        CHECK(cuMemAlloc(&block, number("bytes", 64 * MIB))); /* LEAK */
}

int main(int argc, char **argv)
{
    start(argv);
    acc_init(acc_device_nvidia);
#pragma acc data copy(data) if(given("copy"))
    allocate_in("copy");
#pragma acc data copyin(data) if(given("copyin"))
    allocate_in("copyin");
#pragma acc data copyout(data) if(given("copyout"))
    allocate_in("copyout");
#pragma acc data create(data) if(given("create") || given("present"))
    {
        allocate_in("create");
#pragma acc data present(data) if(given("present"))
        allocate_in("present");
    }
    return finish();
}
