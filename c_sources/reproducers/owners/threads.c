/* Eight threads each allocate a block at once and end. The correct version frees the blocks from
 * the main thread. */
#include <cuda_runtime_api.h>
#include <pthread.h>

#include "../common.h"

enum { THREADS = 8 };

static void *work(void *block)
{
    CHECK(cudaMalloc((void **)block, 8 * MIB)); /* LEAK */
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[THREADS];
    void *blocks[THREADS];
    start(argv);
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, work, &blocks[i]));
    for (int i = 0; i < THREADS; i++) {
        CHECK(pthread_join(threads[i], NULL));
        if (given("fixed"))
            CHECK(cudaFree(blocks[i]));
    }
    return finish();
}
