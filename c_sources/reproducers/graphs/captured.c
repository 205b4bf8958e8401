/* An allocation is captured into a graph. It exists once the graph is launched, and outlives both
 * the graph and its executable. Once freed, its memory stays reserved for graphs until a trim. */
#include <cuda_runtime_api.h>

#include "../common.h"

int main(int argc, char **argv)
{
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    void *block;
    start(argv);
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    CHECK(cudaMallocAsync(&block, 64 * MIB, stream)); /* LEAK */
    CHECK(cudaMemsetAsync(block, 0, MIB, stream));
    if (given("free-inside"))
        CHECK(cudaFreeAsync(block, stream));
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiateWithFlags(&executable, graph, given("auto-free") ? cudaGraphInstantiateFlagAutoFreeOnLaunch : 0));
    for (size_t i = 0; i < number("launches", 1); i++)
        CHECK(cudaGraphLaunch(executable, stream));
    if (given("free-outside"))
        CHECK(cudaFreeAsync(block, stream));
    CHECK(cudaStreamSynchronize(stream));
    if (!given("keep-graph")) {
        CHECK(cudaGraphExecDestroy(executable));
        CHECK(cudaGraphDestroy(graph));
    }
    if (given("trim"))
        CHECK(cudaDeviceGraphMemTrim(0));
    CHECK(cudaStreamDestroy(stream));
    return finish();
}
