/* One file that uses MPI, OpenACC, NVTX, and both of CUDA's APIs. Inside a data region, each rank
 * takes one block from the runtime API and one from the driver API, and frees neither. */
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <mpi.h>
#include <nvtx3/nvToolsExt.h>
#include <openacc.h>

#include "../common.h"

static float field[1024];

int main(int argc, char **argv)
{
    void *from_runtime;
    CUdeviceptr from_driver;
    CHECK(MPI_Init(&argc, &argv));
    start(argv);
    acc_init(acc_device_nvidia);
    nvtxRangePushA("step");
#pragma acc data copy(field)
    {
        CHECK(cudaMalloc(&from_runtime, 32 * MIB)); /* LEAK */
        CHECK(cuMemAlloc(&from_driver, 64 * MIB));  /* LEAK */
#pragma acc parallel loop
        for (int i = 0; i < 1024; i++)
            field[i] += 1;
    }
    nvtxRangePop();
    if (given("fixed")) {
        CHECK(cudaFree(from_runtime));
        CHECK(cuMemFree(from_driver));
    }
    finish();
    return MPI_Finalize();
}
