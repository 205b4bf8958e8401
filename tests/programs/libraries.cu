/* Objects of NVIDIA's libraries, each of which holds several blocks and handles. */
#include <cublas_v2.h>
#include <cudnn.h>
#include <cufft.h>
#include <cusolverDn.h>
#include <nccl.h>

#include "shapes.h"

static void blas_handles()
{
    for (int i = 0; i < 25; i++) {
        cublasHandle_t handle;
        CHECK(cublasCreate(&handle)); /* blas-handles */
        work();
    }
}

static void dnn_handles()
{
    for (int i = 0; i < 30; i++) {
        cudnnHandle_t handle;
        CHECK(cudnnCreate(&handle)); /* dnn-handles */
        work();
    }
}

static std::vector<cufftHandle> transform(int plans, bool sizes_differ)
{
    std::vector<cufftHandle> all(plans);
    auto *signal = (cufftComplex *)allocate(64 * MIB);
    for (int i = 0; i < plans; i++) {
        CHECK(cufftPlan1d(&all[i], sizes_differ ? 1000 + 37 * i : 1 << 18, CUFFT_C2C, 4));
        CHECK(cufftExecC2C(all[i], signal, signal, CUFFT_FORWARD));
        CHECK(cudaDeviceSynchronize());
    }
    CHECK(cudaFree(signal));
    return all;
}

static void mixed_plans()
{
    transform(60, true); /* mixed-plans */
}

static void one_plan()
{
    transform(1, false); /* one-plan */
    CHECK(cudaDeviceReset());
}

static void cached_plans()
{
    for (cufftHandle plan : transform(50, false)) /* cached-plans */
        CHECK(cufftDestroy(plan));
}

static void plans_then_reset()
{
    for (int round = 0; round < 3; round++)
        CHECK(cufftDestroy(transform(1, round == 1)[0]));
    CHECK(cudaDeviceReset());
}

static void communicate(bool keep)
{
    std::vector<ncclComm_t> kept;
    void *values = allocate(MIB);
    for (int round = 0; round < 6; round++) {
        ncclComm_t communicator;
        CHECK(ncclCommInitAll(&communicator, 1, nullptr));
        CHECK(ncclAllReduce(values, values, 32, ncclInt, ncclSum, communicator, nullptr));
        work(values, 10);
        if (keep)
            kept.push_back(communicator);
        else
            CHECK(ncclCommDestroy(communicator));
    }
    for (ncclComm_t communicator : kept)
        CHECK(ncclCommDestroy(communicator));
    CHECK(cudaFree(values));
}

static void cached_communicators()
{
    communicate(true); /* cached-communicators */
}

static void solver()
{
    enum { SIDE = 256, SPACE = 16 * MIB };
    cusolverDnHandle_t handle;
    Blocks blocks = {allocate(SIDE * SIDE * sizeof(double)), allocate(SIDE * sizeof(double)), allocate(SPACE), allocate(4)};
    std::vector<double> matrix(SIDE * SIDE);
    for (size_t i = 0; i < matrix.size(); i++)
        matrix[i] = 1.0 / (1 + i % 97);
    CHECK(cusolverDnCreate(&handle));
    for (int round = 0; round < 100; round++) {
        int side = 32 + 2 * round;
        CHECK(cudaMemcpy(blocks[0], matrix.data(), matrix.size() * sizeof(double), cudaMemcpyHostToDevice));
        CHECK(cusolverDnDsyevd(handle, CUSOLVER_EIG_MODE_VECTOR, CUBLAS_FILL_MODE_LOWER, side, (double *)blocks[0], side,
                               (double *)blocks[1], (double *)blocks[2], SPACE / sizeof(double), (int *)blocks[3]));
        CHECK(cudaDeviceSynchronize());
    }
    CHECK(cusolverDnDestroy(handle));
    release(blocks);
}

int main(int, char **argv)
{
    return run(argv, {
        {"blas-handles", blas_handles}, {"dnn-handles", dnn_handles}, {"mixed-plans", mixed_plans},
        {"one-plan", one_plan}, {"cached-plans", cached_plans}, {"plans-then-reset", plans_then_reset},
        {"cached-communicators", cached_communicators}, {"communicators", [] { communicate(false); }},
        {"solver", solver},
    });
}
