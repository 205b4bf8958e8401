// Each exchange copies its halo out of a mapped array, through host_data, into a new staging block. The
// array is mapped and unmapped correctly, but the staging blocks are never freed.
#include <cuda.h>
#include <mpi.h>
#include <openacc.h>
#include <vector>

#include "../common.h"

int main(int argc, char **argv)
{
    const size_t count = 4 * MIB, halo_bytes = 8 * MIB;
    CHECK(MPI_Init(&argc, &argv));
    start(argv);
    acc_init(acc_device_nvidia);
    std::vector<float> storage(count);
    float *field = storage.data();
#pragma acc data copyin(field[0 : count])
    for (int exchange = 0; exchange < 4; exchange++) {
#pragma acc host_data use_device(field)
        {
            CUdeviceptr staging;
            CHECK(cuMemAlloc(&staging, halo_bytes)); // LEAK
            CHECK(cuMemcpyDtoD(staging, (CUdeviceptr)field, halo_bytes));
            if (given("fixed"))
                CHECK(cuMemFree(staging));
        }
        CHECK(MPI_Barrier(MPI_COMM_WORLD));
    }
    finish();
    return MPI_Finalize();
}
