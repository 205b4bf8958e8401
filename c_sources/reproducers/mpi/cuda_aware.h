/* Starts MPI, and skips the case unless this MPI takes device buffers. Include it after common.h. */
#include <dlfcn.h>
#include <mpi.h>

static int rank, ranks;

/* Open MPI 4 may be built with CUDA and still have it switched off, which only its own variable shows. */
static inline bool mpi_takes_device_buffers(void)
{
    void *program = dlopen(NULL, RTLD_LAZY);
    int (*query)(void) = (int (*)(void))dlsym(program, "MPIX_Query_cuda_support");
    const bool *switched_on = (const bool *)dlsym(program, "opal_cuda_support");
    const char *of_cray = getenv("MPICH_GPU_SUPPORT_ENABLED");
    return (query && query() && (!switched_on || *switched_on)) || (of_cray && !strcmp(of_cray, "1"));
}

/* The GPU's context comes first, since an MPI sets its transports up for the one that is current. */
static inline void start_cuda_aware_mpi(int argc, char **argv)
{
    start(argv);
    CHECK(MPI_Init(&argc, &argv));
    CHECK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
    CHECK(MPI_Comm_size(MPI_COMM_WORLD, &ranks));
    if (!mpi_takes_device_buffers()) {
        MPI_Finalize();
        puts("needs a CUDA-aware MPI; with conda-forge's Open MPI 4, set OMPI_MCA_opal_cuda_support=1");
        exit(77);
    }
}

static inline void pass_to_the_next_rank(const void *out, void *in, int bytes)
{
    CHECK(MPI_Sendrecv(out, bytes, MPI_BYTE, (rank + 1) % ranks, 0, in, bytes, MPI_BYTE, (rank + ranks - 1) % ranks, 0,
                       MPI_COMM_WORLD, MPI_STATUS_IGNORE));
}
