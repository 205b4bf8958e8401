/* Each job makes an NVRTC program, which takes a copy of its 1 MiB of source, and never destroys it. */
#include <cuda_runtime_api.h>
#include <nvrtc.h>

#include "../common.h"

static char source[MIB];

int main(int argc, char **argv)
{
    void *block;
    start(argv);
    memset(source, ' ', sizeof source - 1);
    CHECK(cudaMalloc(&block, MIB));
    for (int job = 0; job < 32; job++) {
        nvrtcProgram program;
        CHECK(nvrtcCreateProgram(&program, source, "job.cu", 0, NULL, NULL)); /* LEAK */
        CHECK(cudaMemset(block, job, MIB));
        if (given("fixed"))
            CHECK(nvrtcDestroyProgram(&program));
    }
    CHECK(cudaFree(block));
    return finish();
}
