/* A plain block is never freed, and the program ends in the way that the argument names. A checker
 * that waits for exit handlers to run learns nothing from _exit, quick_exit or exec. */
#include <cuda_runtime_api.h>
#include <signal.h>
#include <unistd.h>

#include "../common.h"

int main(int argc, char **argv)
{
    void *block;
    start(argv);
    CHECK(cudaMalloc(&block, 64 * MIB)); /* LEAK */
    if (given("fixed"))
        CHECK(cudaFree(block));
    finish();
    if (given("_exit"))
        _exit(0);
    if (given("quick_exit"))
        quick_exit(0);
    if (given("abort"))
        abort();
    if (given("sigterm"))
        raise(SIGTERM);
    if (given("sigkill"))
        raise(SIGKILL);
    if (given("exec"))
        CHECK(execlp("true", "true", (char *)NULL));
    exit(0);
}
