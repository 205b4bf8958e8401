/* A program starts a helper while it holds a block, and frees the block afterwards. It is correct. The helper
 * is forked and calls exit, or with "quiet" _exit. With "clone" it is a new program that uses the GPU too, started
 * by clone and exec as GoogleTest starts a death test. With "spawn" that is done by fork and exec. */
#define _GNU_SOURCE
#include <cuda_runtime_api.h>
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../common.h"

static char stack[1 << 16] __attribute__((aligned(64)));

static int helper(void *unused)
{
    if (given("clone") || given("spawn"))
        CHECK(execl(arguments[0], arguments[0], "helper", (char *)NULL));
    if (given("quiet"))
        _exit(0);
    exit(0);
}

static void run_helper(void)
{
    int status;
    pid_t child = given("clone") ? clone(helper, stack + sizeof stack, SIGCHLD, NULL) : fork();
    CHECK(child < 0);
    if (child == 0)
        helper(NULL);
    CHECK(waitpid(child, &status, 0) != child || status);
}

int main(int argc, char **argv)
{
    void *block;
    start(argv);
    CHECK(cudaMalloc(&block, MIB));
    if (!given("helper"))
        run_helper();
    CHECK(cudaFree(block));
    return finish();
}
