/* The benchmark's workloads. Each warms up, then prints the time of its loop alone. */
#include <chrono>
#include <thread>
#include <vector>

#include "../common.h"

__global__ void nothing() {}

__global__ void scale(float *values, size_t count)
{
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        values[i] = values[i] * 0.5f + 1.0f;
}

static void long_kernels(size_t rounds)
{
    const size_t count = 64 * MIB;
    float *values;
    CHECK(cudaMalloc(&values, count * sizeof *values));
    for (size_t i = 0; i < rounds; i++)
        scale<<<4096, 256>>>(values, count);
    CHECK(cudaFree(values));
}

static void launches(size_t rounds)
{
    for (size_t i = 0; i < rounds; i++)
        nothing<<<1, 1>>>();
}

static void malloc_pairs(size_t rounds)
{
    for (size_t i = 0; i < rounds; i++) {
        void *block;
        CHECK(cudaMalloc(&block, MIB));
        CHECK(cudaFree(block));
    }
}

static void async_pairs(size_t rounds)
{
    cudaStream_t stream;
    CHECK(cudaStreamCreate(&stream));
    for (size_t i = 0; i < rounds; i++) {
        void *block;
        CHECK(cudaMallocAsync(&block, 4096, stream));
        CHECK(cudaFreeAsync(block, stream));
    }
    CHECK(cudaStreamSynchronize(stream));
    CHECK(cudaStreamDestroy(stream));
}

static void live_blocks(size_t rounds)
{
    std::vector<void *> blocks(rounds);
    for (auto &block : blocks)
        CHECK(cudaMallocAsync(&block, 512, 0));
    for (auto block : blocks)
        CHECK(cudaFreeAsync(block, 0));
}

int main(int argc, char **argv)
{
    start(argv);
    auto workload = given("kernels") ? long_kernels : given("launches") ? launches
                  : given("malloc")  ? malloc_pairs : given("live") ? live_blocks : async_pairs;
    size_t rounds = number("rounds", 1), thread_count = number("threads", 1);
    workload(1);
    CHECK(cudaDeviceSynchronize());
    auto began = std::chrono::steady_clock::now();
    std::vector<std::thread> threads;
    for (size_t i = 0; i < thread_count; i++)
        threads.emplace_back(workload, rounds / thread_count);
    for (auto &thread : threads)
        thread.join();
    CHECK(cudaDeviceSynchronize());
    printf("seconds: %f\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count());
    return 0;
}
