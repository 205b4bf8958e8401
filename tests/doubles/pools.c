/* Hand-made stand-ins for the libraries whose imports the probe diverts. Each -D builds one of them. They
 * have the real ones' file and symbol names, and none of their behaviour but the calls between them. */
#include <cuda.h>
#include <stdint.h>
#include <stdlib.h>

struct device {
    int8_t type, index;
};
void report(void *, int64_t, size_t, size_t,
            struct device) __asm__("_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE");
void fail(int64_t, size_t, size_t, struct device) __asm__("_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE");
int cudaMalloc(void **address, size_t bytes);
int cudaFree(void *address);

static inline void *new_address(void)
{
    static uintptr_t last = 1ULL << 43;
    return (void *)(last += 1 << 26);
}

#ifdef C10
void report(void *address, int64_t bytes, size_t allocated, size_t reserved, struct device device) {}
void fail(int64_t bytes, size_t allocated, size_t reserved, struct device device) {}
#endif

#ifdef CUDART
int cudaMalloc(void **address, size_t bytes)
{
    return cuMemAlloc((CUdeviceptr *)address, bytes);
}
int cudaFree(void *address)
{
    return cuMemFree((CUdeviceptr)address);
}
#endif

#ifdef C10_CUDA
static size_t allocated_on[2], reserved_on[2];
static inline int8_t current(void)
{
    CUdevice device = 0;
    cuCtxGetDevice(&device);
    return (int8_t)device;
}
#define GPU ((struct device){1, current()})
#define allocated allocated_on[current()]
#define reserved reserved_on[current()]

void reserve(size_t bytes)
{
    void *segment;
    cudaMalloc(&segment, bytes);
    reserved += bytes;
}

void made(void *address, size_t bytes)
{
    if (allocated + bytes > reserved)
        reserve(bytes + (20 << 20));
    allocated += bytes;
    report(address, (int64_t)bytes, allocated, reserved, GPU);
}

void released(void *address, size_t bytes)
{
    allocated -= bytes;
    report(address, -(int64_t)bytes, allocated, reserved, GPU);
}

struct stream {
    struct device device;
    int64_t id;
};
static int64_t stream_id;
struct stream current_stream(int8_t device) __asm__("_ZN3c104cuda20getCurrentCUDAStreamEa");
struct stream current_stream(int8_t device)
{
    return (struct stream){GPU, stream_id};
}
void use_stream(int64_t id)
{
    stream_id = id;
}
void made_silently(size_t bytes)
{
    allocated += bytes;
}
void refuse(size_t bytes)
{
    fail((int64_t)bytes, allocated, reserved, GPU);
}
void *made_uncached(size_t bytes)
{
    void *address;
    return cudaMalloc(&address, bytes) ? NULL : address;
}
void released_uncached(void *address)
{
    cudaFree(address);
}
#endif

#ifdef TORCH_CUDA
void made(void *address, size_t bytes);
void *blas_handle(void) __asm__("_ZN2at4cuda24getCurrentCUDABlasHandleEv");
void *blas_handle(void)
{
    made(new_address(), 32 << 20);
    return NULL;
}
void multiply_on_a_new_stream(void)
{
    blas_handle();
}

/* The pool of pinned memory. It has one free list for each size, up to 64 MiB. */
struct data_pointer {
    void *data;
    void (*deleter)(void *);
    void *context;
    int64_t device;
};
static struct pinned {
    void *data;
    size_t mib;
    struct pinned *next;
} *free_lists[65];

static void give_back(void *context)
{
    struct pinned *block = context;
    block->next = free_lists[block->mib];
    free_lists[block->mib] = block;
}

static struct data_pointer allocate(void *self, size_t bytes)
{
    struct pinned *block = free_lists[bytes >> 20];
    if (block) {
        free_lists[block->mib] = block->next;
    } else {
        block = calloc(1, sizeof *block);
        block->mib = bytes >> 20;
        cuMemHostAlloc(&block->data, bytes, 0);
    }
    return (struct data_pointer){block->data, give_back, block};
}

static struct data_pointer (*const table[])(void *, size_t) = {NULL, NULL, allocate};
static struct data_pointer (*const *volatile allocator)(void *, size_t) = table;
void *host_allocator(int8_t device) __asm__("_ZN2at16getHostAllocatorEN3c1010DeviceTypeE");
void *host_allocator(int8_t device)
{
    return (void *)&allocator;
}
void pin(struct data_pointer *pointer, size_t bytes)
{
    *pointer = allocator[2](NULL, bytes);
}
void unpin(struct data_pointer *pointer)
{
    pointer->deleter(pointer->context);
}
#endif

#ifdef TORCH_CPU
struct vector {
    void *words[3];
};
#ifndef MORE_PARAMETERS
#define MORE_PARAMETERS ""
#endif
#define EXECUTE "_ZN5torch8autograd6Engine7executeERKSt6vectorINS0_4EdgeESaIS3_EERKS2_IN2at6TensorESaIS9_EEbbbS7_" MORE_PARAMETERS
#include <pthread.h>
void thread_init(void (*work)(void)) __asm__(
    "_ZN5torch8autograd6Engine11thread_initEiRKSt10shared_ptrINS0_10ReadyQueueEEb");
struct vector execute(void *(*worker)(void *), void *argument) __asm__(EXECUTE);
#ifndef TORCH_PYTHON
void thread_init(void (*work)(void))
{
    work();
}
struct vector execute(void *(*worker)(void *), void *argument)
{
    pthread_t thread;
    pthread_create(&thread, NULL, worker, argument);
    pthread_join(thread, NULL);
    return (struct vector){0};
}
#else
void made(void *address, size_t bytes);
static void make_gradient(void)
{
    made(new_address(), 4 << 20);
}
static void *worker(void *context)
{
    cuCtxSetCurrent(context);
    thread_init(make_gradient);
    return NULL;
}
void backward(void)
{
    CUcontext context;
    cuCtxGetCurrent(&context);
    execute(worker, context);
}
#endif
#endif

#ifdef NVRTC
#include <string.h>
void *nvrtcCreateProgram(size_t bytes)
{
    return memset(malloc(bytes), 1, bytes);
}
void *nvrtcVersion(size_t bytes)
{
    return memset(malloc(bytes), 2, bytes);
} /* plays a bug of the library */
void nvrtcDestroyProgram(void *program)
{
    free(program);
}
void nvrtcCompileProgram(size_t bytes)
{
    free(realloc(calloc(1, 100), bytes));
}
#endif

#ifdef RMM
#define ARENA "_ZN3rmm2mr6detail26arena_memory_resource_impl"
void *allocate(void *, void *, size_t, size_t) __asm__(ARENA "8allocateEN4cuda10stream_refEmm");
void deallocate(void *, void *, void *, size_t, size_t) __asm__(ARENA "10deallocateEN4cuda10stream_refEPvmm");
void *allocate(void *arena, void *stream, size_t bytes, size_t alignment)
{
    static CUdeviceptr block;
    if (!block)
        cuMemAlloc(&block, 256 << 20);
    return new_address();
}
void deallocate(void *arena, void *stream, void *address, size_t bytes, size_t alignment) {}
void *buffer(size_t bytes)
{
    return allocate(NULL, NULL, bytes, 256);
}
void drop(void *address)
{
    deallocate(NULL, NULL, address, 0, 256);
}
#endif
