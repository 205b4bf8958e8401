/* Makes so many streams from one line, under so many frames. */
#include <cuda.h>
#include <stdlib.h>

static void descend(long frames, long streams)
{
    CUstream stream;
    if (frames)
        descend(frames - 1, streams);
    else
        while (streams--)
            cuStreamCreate(&stream, 0);
}

int main(int argc, char **argv)
{
    CUcontext context;
    cuInit(0), cuDevicePrimaryCtxRetain(&context, 0), cuCtxSetCurrent(context);
    descend(atol(argv[2]), atol(argv[1]));
    return 0;
}
