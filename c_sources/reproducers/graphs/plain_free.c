/* A graph's allocation is freed with cudaFree, as the programming guide allows. Nothing leaks. With
 * "async" it is freed with cudaFreeAsync. */
#include <cuda_runtime_api.h>

#include "../common.h"

int main(int argc, char **argv)
{
    struct cudaMemAllocNodeParams request = {
        .poolProps = {.allocType = cudaMemAllocationTypePinned, .location = {cudaMemLocationTypeDevice, 0}},
        .bytesize = 64 * MIB};
    cudaGraph_t graph;
    cudaGraphNode_t allocation;
    cudaGraphExec_t executable;
    start(argv);
    CHECK(cudaGraphCreate(&graph, 0));
    CHECK(cudaGraphAddMemAllocNode(&allocation, graph, NULL, 0, &request));
    CHECK(cudaGraphInstantiateWithFlags(&executable, graph, 0));
    CHECK(cudaGraphLaunch(executable, 0));
    CHECK(cudaStreamSynchronize(0));
    CHECK(given("async") ? cudaFreeAsync(request.dptr, 0) : cudaFree(request.dptr));
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaGraphExecDestroy(executable));
    CHECK(cudaGraphDestroy(graph));
    CHECK(cudaDeviceGraphMemTrim(0));
    return finish();
}
