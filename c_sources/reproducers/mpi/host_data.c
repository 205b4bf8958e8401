/* Each exchange maps a new halo, gives its device address to a CUDA-aware MPI through host_data, and
 * forgets `exit data`. */
#include <cuda.h>
#include <openacc.h>

#include "../common.h"
#include "cuda_aware.h"

enum { STEPS = 4, BYTES = 8 << 20 };

int main(int argc, char **argv)
{
    start_cuda_aware_mpi(argc, argv);
    acc_init(acc_device_nvidia);
    char *field = calloc(BYTES, 1);
    CHECK(!field);
#pragma acc data create(field[0:BYTES])
    for (int step = 0; step < STEPS; step++) {
        char *halo = calloc(BYTES, 1);
        CHECK(!halo);
        CHECK(!acc_copyin(halo, BYTES)); /* LEAK */
#pragma acc host_data use_device(halo, field)
        pass_to_the_next_rank(halo, field, BYTES);
        CHECK(MPI_Barrier(MPI_COMM_WORLD));
        if (given("fixed")) {
#pragma acc exit data delete(halo[0:BYTES])
            free(halo);
        }
    }
    free(field);
    finish();
    return MPI_Finalize();
}
