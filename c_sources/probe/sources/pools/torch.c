/* PyTorch's tensors, from Python or from C++. Its caching allocator tells the profiler of each block
 * that it hands out or takes back, with its own totals. Without that allocator, each tensor is one
 * call to the CUDA runtime. */
#include "torch.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "../../core/python.h"
#include "../driver/meters.h"
#include "import_patches.h"
#include "pool.h"

enum { DEVICE_CUDA = 1 };

struct torch_device {
    int8_t type, index;
};

struct torch_stream {
    struct torch_device device;
    int64_t id;
};

/* A std::vector, which is returned through memory. */
struct vector {
    void *begin, *end, *room;
};

static struct pool_source source = {"PyTorch", "tensor", &TENSOR, NULL};
static __thread int making_workspace;

static struct torch_stream (*current_stream)(int8_t device);
static void (*real_report)(void *, int64_t, size_t, size_t, struct torch_device);
static void (*real_failure)(int64_t, size_t, size_t, struct torch_device);
static int (*real_malloc)(void **, size_t), (*real_malloc_async)(void **, size_t, void *);
static int (*real_free)(void *), (*real_free_async)(void *, void *);
static void *(*real_blas_handle)(uintptr_t), *(*real_blas_workspace)(uintptr_t);
static void (*real_thread_init)(void *, int, void *, bool);
/* Releases differ in how many flags it takes. Each parameter is one word, so more words than any has are handed on. */
typedef struct vector execution(long, long, long, long, long, long, long, long, long, long);
static execution *real_execute;
static bool workers_are_unseen;

static void note_allocated(void *address, int64_t bytes, int device)
{
    struct site *site = pool_site_on(&source, making_workspace ? "workspace" : source.part, device);
    if (LOAD(workers_are_unseen) && site && !site->python_count)
        pool_warning(&source, WARNING_HOOK); /* a gradient with no line could not be told from a pile */
    struct entry *entry = pool_allocated(&source, site, (uintptr_t)address, (uintptr_t)address, bytes);
    if (making_workspace)
        track_disown(entry);
}

/* Its cache is kept apart for each stream, so what one stream has freed is of no use to another. */
static void note_stream(int device, int64_t bytes)
{
    enum { STREAMS = 256 };
    static int64_t taken[STREAMS], all, most;
    if (!LOAD(current_stream))
        return;
    int64_t theirs = ADD(taken[mix(0, (uint64_t)current_stream((int8_t)device).id) % STREAMS], bytes);
    if (theirs > LOAD(most))
        STORE(most, theirs);
    STORE(source.pool->other_streams, ADD(all, bytes) - LOAD(most));
}

void torch_loaded(void *library)
{
    STORE(current_stream, dlsym(library, "_ZN3c104cuda20getCurrentCUDAStreamEa"));
    torch_watch_pinned(library, TORCH_PATCHES);
}

void torch_python_loaded(void)
{
    STORE(workers_are_unseen, python_interpreter() && !(real_execute && real_thread_init));
}

/* The allocator holds the device's lock while it reports, so its totals are those of this very event. */
static void compare(int device, int64_t change, int64_t allocated, int64_t reserved)
{
    static struct {
        int64_t ours, theirs, reserved;
    } devices[INT8_MAX + 1];
    static int64_t all_theirs, all_reserved;
    __typeof__(*devices) *last = &devices[device];
    STORE(source.pool->counter, ADD(all_theirs, allocated - last->theirs));
    if (reserved > last->reserved && change > 0)
        note_stream(device, reserved - last->reserved);
    if (reserved != last->reserved)
        pool_reserved(&source, ADD(all_reserved, reserved - last->reserved));
    *last = (__typeof__(*devices)){last->ours + change, allocated, reserved};
    if (last->ours != allocated)
        pool_warning(&source, WARNING_COUNTER);
}

static void on_report(void *address, int64_t change, size_t allocated, size_t reserved, struct torch_device device)
{
    if (device.type == DEVICE_CUDA && device.index >= 0 && pool_open(&source)) {
        compare(device.index, change, (int64_t)allocated, (int64_t)reserved);
        if (change > 0)
            note_allocated(address, change, device.index);
        else if (!pool_freed(&source, (uintptr_t)address))
            pool_warning(&source, WARNING_EVENTS);
    }
    real_report(address, change, allocated, reserved, device);
}

/* It has given its unused segments back by now, which no report has told of. */
static void on_failure(int64_t bytes, size_t allocated, size_t reserved, struct torch_device device)
{
    if (device.type == DEVICE_CUDA && device.index >= 0 && pool_open(&source)) {
        compare(device.index, 0, (int64_t)allocated, (int64_t)reserved);
        meters_out_of_memory(pool_site_on(&source, source.part, device.index), bytes, (int64_t)reserved);
    }
    real_failure(bytes, allocated, reserved, device);
}

static bool is_uncached(void)
{
    const char *setting = getenv("PYTORCH_NO_CUDA_MEMORY_CACHING");
    return setting && strcmp(setting, "0");
}

static int allocated_directly(int error, void **address, size_t bytes)
{
    if (!error && *address && pool_open(&source)) {
        note_allocated(*address, (int64_t)bytes, pool_current_device());
        pool_reserved(&source, LOAD(source.pool->held_bytes));
    }
    return error;
}

static int on_malloc(void **address, size_t bytes)
{
    return is_uncached() ? allocated_directly(real_malloc(address, bytes), address, bytes)
                         : real_malloc(address, bytes);
}

static int on_malloc_async(void **address, size_t bytes, void *stream)
{
    return allocated_directly(real_malloc_async(address, bytes, stream), address, bytes);
}

static int on_free(void *address)
{
    if (is_uncached() && pool_open(&source))
        pool_freed(&source, (uintptr_t)address);
    return real_free(address);
}

static int on_free_async(void *address, void *stream)
{
    if (pool_open(&source))
        pool_freed(&source, (uintptr_t)address);
    return real_free_async(address, stream);
}

/* These may throw, so what must be undone is undone by a cleanup. */

static void workspace_allocated(const int *unused)
{
    (void)unused;
    making_workspace--;
}

static void *on_blas_handle(uintptr_t argument)
{
    __attribute__((cleanup(workspace_allocated))) int depth = ++making_workspace;
    return real_blas_handle(argument);
}

static void *on_blas_workspace(uintptr_t argument)
{
    __attribute__((cleanup(workspace_allocated))) int depth = ++making_workspace;
    return real_blas_workspace(argument);
}

/* Gradients are made on autograd's own threads, while the thread that called `backward` waits. */
static void on_thread_init(void *engine, int device, void *queue, bool counted)
{
    python_become_worker();
    real_thread_init(engine, device, queue, counted);
}

static void executed(const int *unused)
{
    (void)unused;
    python_workers_done();
}

static struct vector on_execute(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j)
{
    __attribute__((cleanup(executed))) int waiting = 0;
    python_await_workers();
    return real_execute(a, b, c, d, e, f, g, h, i, j);
}

/* A mangled name holds the types of the parameters, so a function that has changed no longer matches. */
const struct patch TORCH_PATCHES[] = {
    {"libc10_cuda.so", false, "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE", on_report, &real_report},
    {"libc10_cuda.so", false, "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE", on_failure, &real_failure},
    {"libc10_cuda.so", false, "cudaMalloc", on_malloc, &real_malloc},
    {"libc10_cuda.so", false, "cudaMallocAsync", on_malloc_async, &real_malloc_async},
    {"libc10_cuda.so", false, "cudaFree", on_free, &real_free},
    {"libc10_cuda.so", false, "cudaFreeAsync", on_free_async, &real_free_async},
    {"libtorch_cuda*", false, "_ZN2at4cuda24getCurrentCUDABlasHandleE[vb]", on_blas_handle, &real_blas_handle},
    {"libtorch_cuda*", false, "_ZN2at4cuda22getCUDABlasLtWorkspaceE[vm]", on_blas_workspace, &real_blas_workspace},
    {"libtorch_python.so", false, "_ZN5torch8autograd6Engine11thread_initEiRKSt10shared_ptrINS0_10ReadyQueueEEb",
     on_thread_init, &real_thread_init},
    {"libtorch_python.so", false,
     "_ZN5torch8autograd6Engine7executeERKSt6vectorINS0_4EdgeESaIS3_EERKS2_IN2at6TensorESaIS9_EEbbbS7_?(b)", on_execute,
     &real_execute},
    {0},
};
