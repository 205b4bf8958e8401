/* The leak is in a child process, made by fork alone or by fork and exec. The parent never uses
 * the GPU: a forked child cannot, once its parent has. */
#include <cuda_runtime_api.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../common.h"

static int work(char **argv)
{
    void *block;
    start(argv);
    CHECK(cudaMalloc(&block, 64 * MIB)); /* LEAK */
    if (given("fixed"))
        CHECK(cudaFree(block));
    return finish();
}

int main(int argc, char **argv)
{
    int status;
    arguments = argv;
    if (given("child"))
        return work(argv);
    pid_t child = fork();
    CHECK(child < 0);
    if (child == 0 && given("spawn"))
        CHECK(execl("/proc/self/exe", argv[0], "child", given("fixed") ? "fixed" : "leaky", (char *)NULL));
    if (child == 0)
        return work(argv);
    CHECK(waitpid(child, &status, 0) != child);
    return status != 0;
}
