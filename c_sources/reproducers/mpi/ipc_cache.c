/* Each rank sends from many device buffers, and frees them all. A transport that copies through CUDA IPC keeps them
 * mapped in the receiving rank, so their memory is gone until MPI_Finalize. One buffer that is reused avoids that. */
#include <cuda.h>

#include "../common.h"
#include "cuda_aware.h"

enum { STEPS = 12, BYTES = 8 << 20 };

int main(int argc, char **argv)
{
    CUdeviceptr in, out[STEPS];
    start_cuda_aware_mpi(argc, argv);
    int buffers = given("fixed") ? 1 : STEPS;
    CHECK(cuMemAlloc(&in, BYTES));
    for (int i = 0; i < buffers; i++)
        CHECK(cuMemAlloc(&out[i], BYTES));
    for (int step = 0; step < STEPS; step++) {
        CHECK(cuMemsetD8(out[step % buffers], 0, BYTES));
        CHECK(cuCtxSynchronize());
        pass_to_the_next_rank((void *)out[step % buffers], (void *)in, BYTES);
    }
    CHECK(MPI_Barrier(MPI_COMM_WORLD));
    for (int i = 0; i < buffers; i++)
        CHECK(cuMemFree(out[i]));
    CHECK(cuMemFree(in));
    CHECK(MPI_Barrier(MPI_COMM_WORLD));
    finish();
    return MPI_Finalize();
}
