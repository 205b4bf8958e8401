/* MPI ranks forget `exit data`: every rank, only the last, or rank r on r + 1 arrays. They do so
 * before MPI_Finalize, after it, or just before the last rank calls MPI_Abort. */
#include <cuda.h>
#include <mpi.h>
#include <openacc.h>

#include "../common.h"

static void work(int arrays, bool tidy)
{
    const size_t count = 4 * MIB;
    for (int i = 0; i < arrays; i++) {
        float *data = calloc(count, sizeof *data);
        CHECK(!data);
        CHECK(!acc_create(data, count * sizeof *data)); /* LEAK */
        if (tidy) {
#pragma acc exit data delete(data[0:count])
            free(data);
        }
    }
}

int main(int argc, char **argv)
{
    int rank, size;
    CHECK(MPI_Init(&argc, &argv));
    CHECK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
    CHECK(MPI_Comm_size(MPI_COMM_WORLD, &size));
    start(argv);
    acc_init(acc_device_nvidia);
    if (given("after-finalize"))
        CHECK(MPI_Finalize());
    work(given("staircase") ? rank + 1 : 1, given("fixed") || (given("one") && rank != size - 1));
    finish();
    if (given("after-finalize"))
        return 0;
    CHECK(MPI_Barrier(MPI_COMM_WORLD));
    if (given("abort") && rank == size - 1)
        MPI_Abort(MPI_COMM_WORLD, 1);
    CHECK(MPI_Barrier(MPI_COMM_WORLD));
    return MPI_Finalize();
}
