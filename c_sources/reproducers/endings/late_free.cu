/* A block is freed while the program exits. Handlers run in reverse order of registration, so the
 * destructor of a static object runs after the runtime has shut down, and its cudaFree fails. A
 * handler registered after the first CUDA call runs in time. */
#include "../common.h"

static void *block;

static void release()
{
    if (block)
        printf("cudaFree: %s\n", cudaGetErrorName(cudaFree(block)));
    block = nullptr;
}

static struct Owner {
    ~Owner() { release(); }
} owner;

int main(int argc, char **argv)
{
    start(argv);
    CHECK(cudaMalloc(&block, 64 * MIB)); /* LEAK */
    if (given("handler"))
        CHECK(atexit(release));
    return finish();
}
