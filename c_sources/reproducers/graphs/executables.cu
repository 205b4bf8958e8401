/* 500 graph executables are never destroyed. Each holds device memory for its kernel launches. */
#include "../common.h"

__global__ void nothing() {}

int main(int argc, char **argv)
{
    cudaStream_t stream;
    cudaGraph_t graph;
    start(argv);
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int i = 0; i < 50; i++)
        nothing<<<1, 1, 0, stream>>>();
    CHECK(cudaStreamEndCapture(stream, &graph));
    for (int i = 0; i < 500; i++) {
        cudaGraphExec_t executable;
        CHECK(cudaGraphInstantiateWithFlags(&executable, graph, 0)); /* LEAK */
        CHECK(cudaGraphUpload(executable, stream));
        CHECK(cudaStreamSynchronize(stream));
        if (given("fixed"))
            CHECK(cudaGraphExecDestroy(executable));
    }
    CHECK(cudaGraphDestroy(graph));
    CHECK(cudaStreamDestroy(stream));
    return finish();
}
