/* Leaks 4 MiB, after reaching the driver in the way that its arguments name.
 *
 *   linked                     through the library that it was linked against
 *   dlsym FILE                 through dlopen and dlsym
 *   look-up FILE VERSION FLAGS through the cuGetProcAddress that cuGetProcAddress hands out
 */
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef int call();

#ifdef LINKED
call cuInit, cuDevicePrimaryCtxRetain, cuCtxSetCurrent, cuMemAlloc_v2, cuMemAllocAsync, cuMemFreeAsync;
#define FIND(name, symbol) symbol
#else
static char **words;

static call *find(const char *name, const char *symbol)
{
    void *library = dlopen(words[2], RTLD_NOW), *found = NULL;
    if (!strcmp(words[1], "dlsym"))
        return dlsym(library, symbol);
    int version = atoi(words[3]);
    call *first = dlsym(library, version < 12000 ? "cuGetProcAddress" : "cuGetProcAddress_v2"), *look_up;
    first("cuGetProcAddress", &look_up, version, 0L, NULL);
    look_up(name, &found, version, atol(words[4]), NULL);
    return found;
}
#define FIND(name, symbol) (words = argv, find(#name, #symbol))
#endif

int main(int argc, char **argv)
{
    void *context, *block;
    (void)argc, (void)argv;
    FIND(cuInit, cuInit)(0);
    FIND(cuDevicePrimaryCtxRetain, cuDevicePrimaryCtxRetain)(&context, 0);
    FIND(cuCtxSetCurrent, cuCtxSetCurrent)(context);
    FIND(cuMemAllocAsync, cuMemAllocAsync)(&block, 8L << 20, NULL);
    FIND(cuMemFreeAsync, cuMemFreeAsync)(block, NULL);
    FIND(cuMemAllocAsync, cuMemAllocAsync)(&block, 2L << 20, NULL);
    return FIND(cuMemAlloc, cuMemAlloc_v2)(&block, 2L << 20);
}
