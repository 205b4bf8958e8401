/* A child maps each block that its parent shares, and keeps the mappings in a cache until it exits. The
 * parent frees every block, but none of that memory returns while the child maps it. */
#include <cuda.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../common.h"

enum { ROUNDS = 16 };
static int handles[2], receipts[2];

static void import(void)
{
    CUdeviceptr cache[ROUNDS];
    for (int i = 0; i < ROUNDS; i++) {
        CUipcMemHandle handle;
        CHECK(read(handles[0], &handle, sizeof handle) != sizeof handle);
        CHECK(cuIpcOpenMemHandle(&cache[i], handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS)); /* LEAK */
        CHECK(cuMemsetD8(cache[i], 0, MIB));
        CHECK(cuCtxSynchronize());
        if (given("fixed"))
            CHECK(cuIpcCloseMemHandle(cache[i]));
        CHECK(write(receipts[1], "", 1) != 1);
    }
    for (int i = 0; i < ROUNDS && !given("fixed"); i++)
        CHECK(cuIpcCloseMemHandle(cache[i]));
}

static void share(void)
{
    for (int i = 0; i < ROUNDS; i++) {
        CUdeviceptr block;
        CUipcMemHandle handle;
        char receipt;
        CHECK(cuMemAlloc(&block, 16 * MIB));
        CHECK(cuIpcGetMemHandle(&handle, block));
        CHECK(write(handles[1], &handle, sizeof handle) != sizeof handle);
        CHECK(read(receipts[0], &receipt, 1) != 1);
        CHECK(cuMemFree(block));
    }
}

int main(int argc, char **argv)
{
    int status;
    CHECK(pipe(handles) || pipe(receipts));
    pid_t child = fork();
    CHECK(child < 0);
    CHECK(close(child ? receipts[1] : handles[1])); /* so that neither waits for one that has died */
    start(argv);
    if (child == 0) {
        import();
        return 0;
    }
    share();
    CHECK(waitpid(child, &status, 0) != child || status);
    return finish();
}
