/* Shared by the programs in this folder. Each has a table of shapes, and its argument names one. */
#pragma once
#include <cuda.h>
#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

#define CHECK(call)                                                           \
    do {                                                                      \
        if (int status = (int)(call)) {                                       \
            fprintf(stderr, "%s:%d: error %d\n", __FILE__, __LINE__, status); \
            exit(9);                                                          \
        }                                                                     \
    } while (0)

constexpr size_t KIB = 1 << 10, MIB = 1 << 20;
using Blocks = std::vector<void *>;

static __global__ void touch(int *values)
{
    if (values)
        values[threadIdx.x] += 1;
}

inline void work(void *block = nullptr, int launches = 1)
{
    for (int i = 0; i < launches; i++)
        touch<<<1, 32>>>((int *)block);
    CHECK(cudaDeviceSynchronize());
}

inline void *allocate(size_t bytes)
{
    void *block;
    CHECK(cudaMalloc(&block, bytes));
    return block;
}

inline void release(Blocks &blocks)
{
    for (void *block : blocks)
        CHECK(cudaFree(block));
    blocks.clear();
}

inline CUmodule load_module(size_t bytes)
{
    std::string ptx = ".version 7.0\n.target sm_80\n.address_size 64\n.visible .global .b8 table[" +
                      std::to_string(bytes) + "];\n.visible .entry nothing() { ret; }\n";
    CUmodule module;
    CUdeviceptr table;
    CHECK(cuModuleLoadData(&module, ptx.c_str()));
    CHECK(cuModuleGetGlobal(&table, nullptr, module, "table"));
    return module;
}

inline int run(char **argv, const std::map<std::string, void (*)()> &shapes)
{
    CHECK(cudaFree(nullptr));
    shapes.at(argv[1])();
    return 0;
}
