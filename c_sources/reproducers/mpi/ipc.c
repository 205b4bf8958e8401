/* Rank 0 shares a block, and the other ranks open it and never close it. Rank 0 frees the block,
 * but the memory cannot be reused while they map it. All ranks must be on one node. */
#include <cuda.h>
#include <mpi.h>
#include <openacc.h>

#include "../common.h"

int main(int argc, char **argv)
{
    CUipcMemHandle handle;
    CUdeviceptr block;
    int rank;
    CHECK(MPI_Init(&argc, &argv));
    CHECK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
    start(argv);
    acc_init(acc_device_nvidia);
    if (rank == 0) {
        CHECK(cuMemAlloc(&block, 64 * MIB));
        CHECK(cuIpcGetMemHandle(&handle, block));
    }
    CHECK(MPI_Bcast(&handle, sizeof handle, MPI_BYTE, 0, MPI_COMM_WORLD));
    if (rank != 0) {
        CHECK(cuIpcOpenMemHandle(&block, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS)); /* LEAK */
        if (given("fixed"))
            CHECK(cuIpcCloseMemHandle(block));
    }
    CHECK(MPI_Barrier(MPI_COMM_WORLD));
    if (rank == 0)
        CHECK(cuMemFree(block));
    finish();
    return MPI_Finalize();
}
