#include <cuda.h>
#include <stdlib.h>
#include <string.h>

static int is_planted(const char *leak)
{
    return getenv("LEAK") && !strcmp(getenv("LEAK"), leak);
}

static int use_a_field(int leaks)
{
    CUcontext context;
    CUdeviceptr field;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) || cuMemAlloc(&field, 4 << 20))
        return 0;
    return leaks || !cuMemFree(field);
}
