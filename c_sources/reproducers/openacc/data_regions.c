/* An MPI program calls cuMemAlloc inside OpenACC data regions, once outside any, and once for 40
 * bytes, and frees nothing. The context is made before OpenACC starts, so nobody destroys it. */
#include <cuda.h>
#include <mpi.h>
#include <openacc.h>

#include "../common.h"

static float data[1024];

static void allocate(size_t bytes)
{
    CUdeviceptr block;
    CHECK(cuMemAlloc(&block, bytes)); /* LEAK */
    if (given("fixed"))
        CHECK(cuMemFree(block));
}

int main(int argc, char **argv)
{
    CHECK(MPI_Init(&argc, &argv));
    start(argv);
    acc_init(acc_device_nvidia);
    size_t bytes = number("bytes", 64 * MIB);
#pragma acc data copy(data)
    allocate(bytes);
#pragma acc data copyin(data)
    allocate(bytes);
#pragma acc data copyout(data)
    allocate(bytes);
#pragma acc data create(data)
    allocate(bytes);
    allocate(bytes);
    allocate(40);
    finish();
    return MPI_Finalize();
}
