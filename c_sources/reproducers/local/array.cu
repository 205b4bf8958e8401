/* A kernel with a large local array makes the driver reserve that much for every thread that the
 * GPU can hold, and keep it when the kernel has ended. Lowering the stack limit gives it back. */
#include "../common.h"

/* The indices depend on an argument, so the array cannot be optimised away. All are in bounds. */
template <int BYTES, int COPY> __global__ void use_stack(int *out, unsigned step)
{
    const unsigned count = BYTES / sizeof(int);
    volatile int local[count];
    for (unsigned i = 0; i < count; i++)
        local[i] = i + COPY;
    out[threadIdx.x] = local[step * threadIdx.x % count];
}

int main(int argc, char **argv)
{
    int *out;
    start(argv);
    size_t kib = number("kib", 8);
    auto kernel = kib == 1 ? use_stack<1024, 0> : kib == 8 ? use_stack<8192, 0> : use_stack<65536, 0>;
    CHECK(cudaMalloc(&out, 256 * sizeof *out));
    kernel<<<1, 1>>>(out, 7); /* LEAK */
    if (given("again")) {
        for (int i = 0; i < 20; i++)
            kernel<<<1, 256>>>(out, 7);
        use_stack<8192, 1><<<1, 32>>>(out, 7);
    }
    CHECK(cudaGetLastError());
    CHECK(cudaFree(out));
    if (given("remedy"))
        CHECK(cudaDeviceSetLimit(cudaLimitStackSize, 0));
    return finish();
}
