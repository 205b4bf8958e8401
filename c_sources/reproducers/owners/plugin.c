/* A library leaks a block and is unloaded. Build this file twice: as the program, and with
 * -DPLUGIN as a shared library whose name is the program's with ".so" added. */
#include <cuda.h>
#include <dlfcn.h>

#ifdef PLUGIN
CUresult work(int tidy)
{
    CUdeviceptr block;
    CUresult status = cuMemAlloc(&block, 64 << 20); /* LEAK */
    return status == CUDA_SUCCESS && tidy ? cuMemFree(block) : status;
}
#else
#include "../common.h"

int main(int argc, char **argv)
{
    char path[4096];
    start(argv);
    snprintf(path, sizeof path, "%s.so", argv[0]);
    void *library = dlopen(path, RTLD_NOW);
    CHECK(!library);
    CUresult (*work)(int) = (CUresult (*)(int))dlsym(library, "work");
    CHECK(!work);
    CHECK(work(given("fixed")));
    CHECK(dlclose(library));
    return finish();
}
#endif
