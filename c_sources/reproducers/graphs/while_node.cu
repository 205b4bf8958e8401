/* A graph counts down in a conditional while node. The program is correct. With "host-loop" the host
 * launches the same kernel that many times, with no conditional node. */
#include "../common.h"

__global__ void count_down(int *left, cudaGraphConditionalHandle again)
{
    --*left;
    if (again)
        cudaGraphSetConditional(again, *left > 0);
}

static void loop_in_graph(int *left, cudaStream_t stream)
{
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaGraphNode_t node;
    cudaGraphNodeParams loop = {cudaGraphNodeTypeConditional};
    CHECK(cudaGraphCreate(&graph, 0));
    CHECK(cudaGraphConditionalHandleCreate(&loop.conditional.handle, graph, 1, cudaGraphCondAssignDefault));
    loop.conditional.type = cudaGraphCondTypeWhile;
    loop.conditional.size = 1;
#if CUDART_VERSION >= 13000
    CHECK(cudaGraphAddNode(&node, graph, NULL, NULL, 0, &loop));
#else
    CHECK(cudaGraphAddNode(&node, graph, NULL, 0, &loop));
#endif
    cudaGraph_t body = loop.conditional.phGraph_out[0];
    CHECK(cudaStreamBeginCaptureToGraph(stream, body, NULL, NULL, 0, cudaStreamCaptureModeGlobal));
    count_down<<<1, 1, 0, stream>>>(left, loop.conditional.handle);
    CHECK(cudaStreamEndCapture(stream, NULL));
    CHECK(cudaGraphInstantiate(&executable, graph));
    CHECK(cudaGraphLaunch(executable, stream));
    CHECK(cudaStreamSynchronize(stream));
    CHECK(cudaGraphExecDestroy(executable));
    CHECK(cudaGraphDestroy(graph));
}

int main(int argc, char **argv)
{
    int rounds = 1000, *left;
    cudaStream_t stream;
    start(argv);
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaMalloc(&left, sizeof *left));
    CHECK(cudaMemcpy(left, &rounds, sizeof rounds, cudaMemcpyHostToDevice));
    for (int i = 0; i < rounds && given("host-loop"); i++)
        count_down<<<1, 1, 0, stream>>>(left, 0);
    if (!given("host-loop"))
        loop_in_graph(left, stream);
    CHECK(cudaMemcpy(&rounds, left, sizeof rounds, cudaMemcpyDeviceToHost));
    CHECK(rounds != 0);
    CHECK(cudaFree(left));
    CHECK(cudaStreamDestroy(stream));
    return finish();
}
