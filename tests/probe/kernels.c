/* Launches so many different kernels, so many times each. */
#include <cuda.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    long kernels = atol(argv[1]), rounds = atol(argv[2]);
    CUcontext context;
    cuInit(0), cuDevicePrimaryCtxRetain(&context, 0), cuCtxSetCurrent(context);
    for (long i = 0; i < kernels * rounds; i++)
        cuLaunchKernel((CUfunction)(1 + i % kernels), 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL);
    return cuDevicePrimaryCtxRelease(0);
}
