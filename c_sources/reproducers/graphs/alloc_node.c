/* A graph built with the driver API has an allocation node and no free node. */
#include <cuda.h>

#include "../common.h"

int main(int argc, char **argv)
{
    CUDA_MEM_ALLOC_NODE_PARAMS request = {
        .poolProps = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}},
        .bytesize = 64 * MIB};
    CUgraph graph;
    CUgraphNode allocation, release;
    CUgraphExec executable;
    start(argv);
    CHECK(cuGraphCreate(&graph, 0));
    CHECK(cuGraphAddMemAllocNode(&allocation, graph, NULL, 0, &request)); /* LEAK */
    if (given("fixed"))
        CHECK(cuGraphAddMemFreeNode(&release, graph, &allocation, 1, request.dptr));
    CHECK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    CHECK(cuGraphLaunch(executable, 0));
    CHECK(cuCtxSynchronize());
    CHECK(cuGraphExecDestroy(executable));
    CHECK(cuGraphDestroy(graph));
    CHECK(cuDeviceGraphMemTrim(0));
    return finish();
}
