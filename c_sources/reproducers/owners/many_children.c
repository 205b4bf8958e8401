/* Eight threads each start 25 short child processes, as a compiler's thread pool does. The program is correct,
 * and the children do not use the GPU. With "in-turn", each thread ends before the next one begins. */
#include <cuda_runtime_api.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/wait.h>

#include "../common.h"

enum { THREADS = 8, CHILDREN = 25 };

extern char **environ;

static void *start_children(void *unused)
{
    char program[] = "true", *command[] = {program, NULL};
    for (int i = 0; i < CHILDREN; i++) {
        pid_t child;
        int status;
        CHECK(posix_spawnp(&child, program, NULL, NULL, command, environ));
        CHECK(waitpid(child, &status, 0) != child || status);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[THREADS];
    void *block;
    start(argv);
    CHECK(cudaMalloc(&block, MIB));
    for (int i = 0; i < THREADS; i++) {
        CHECK(pthread_create(&threads[i], NULL, start_children, NULL));
        if (given("in-turn"))
            CHECK(pthread_join(threads[i], NULL));
    }
    for (int i = 0; i < THREADS && !given("in-turn"); i++)
        CHECK(pthread_join(threads[i], NULL));
    CHECK(cudaFree(block));
    return finish();
}
