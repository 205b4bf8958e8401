/* Shared by the reproducers: checked calls, arguments, and a measure of lost memory that needs no
 * harness. Include <cuda.h> first to use the driver API; otherwise the runtime API is used. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MIB ((size_t)1 << 20)

#define CHECK(call)                                                                    \
    do {                                                                               \
        int status_ = (int)(call);                                                     \
        if (status_) {                                                                 \
            fprintf(stderr, "%s:%d: %s gave %d\n", __FILE__, __LINE__, #call, status_); \
            exit(1);                                                                   \
        }                                                                              \
    } while (0)

static char **arguments;
static size_t free_at_start;

static inline bool given(const char *word)
{
    for (char **argument = arguments + 1; *argument; argument++)
        if (!strcmp(*argument, word))
            return true;
    return false;
}

/* The value of an argument of the form name=123. */
static inline size_t number(const char *name, size_t otherwise)
{
    size_t length = strlen(name);
    for (char **argument = arguments + 1; *argument; argument++)
        if (!strncmp(*argument, name, length) && (*argument)[length] == '=')
            otherwise = strtoull(*argument + length + 1, NULL, 10);
    return otherwise;
}

static inline size_t free_bytes(void)
{
    size_t available, total;
#ifdef CUDA_VERSION
    CHECK(cuMemGetInfo(&available, &total));
#else
    CHECK(cudaMemGetInfo(&available, &total));
#endif
    return available;
}

/* Makes the primary context of device 0 current, and notes how much memory is free. */
static inline void start(char **argv)
{
    arguments = argv;
#ifdef CUDA_VERSION
    CUcontext context;
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(cuCtxSetCurrent(context));
#else
    CHECK(cudaSetDevice(0));
#endif
    free_at_start = free_bytes();
}

/* Prints the fall in free memory. It means something only on a GPU that nothing else is using. */
static inline int finish(void)
{
    printf("lost: %lld bytes\n", (long long)free_at_start - (long long)free_bytes());
    return fflush(stdout);
}

#ifdef CUDA_VERSION
static inline CUresult create_context(CUcontext *context)
{
#if CUDA_VERSION >= 13000
    return cuCtxCreate(context, NULL, 0, 0);
#else
    return cuCtxCreate(context, 0, 0);
#endif
}
#endif
