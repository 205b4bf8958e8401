/* Each step gives a new device buffer to a CUDA-aware MPI, in a point-to-point or a collective call, and
 * never frees it. A transport that copies through CUDA IPC keeps each buffer mapped in the receiving rank. */
#include <cuda.h>

#include "../common.h"
#include "cuda_aware.h"

enum { STEPS = 4, BYTES = 8 << 20 };

int main(int argc, char **argv)
{
    CUdeviceptr in, out;
    start_cuda_aware_mpi(argc, argv);
    CHECK(cuMemAlloc(&in, BYTES));
    for (int step = 0; step < STEPS; step++) {
        CHECK(cuMemAlloc(&out, BYTES)); /* LEAK */
        CHECK(cuMemsetD8(out, 0, BYTES));
        CHECK(cuCtxSynchronize());
        if (given("collective"))
            CHECK(MPI_Allreduce((void *)out, (void *)in, BYTES / sizeof(int), MPI_INT, MPI_SUM, MPI_COMM_WORLD));
        else
            pass_to_the_next_rank((void *)out, (void *)in, BYTES);
        CHECK(MPI_Barrier(MPI_COMM_WORLD));
        if (given("fixed"))
            CHECK(cuMemFree(out));
    }
    CHECK(cuMemFree(in));
    finish();
    return MPI_Finalize();
}
