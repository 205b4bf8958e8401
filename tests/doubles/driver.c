/* A hand-made stand-in for libcuda, CUPTI and NVML in one file, to drive the real probe without a
 * GPU. It keeps a count of used bytes, and calls the subscriber as CUPTI does. Its sizes imitate
 * the recording's; none of its figures is a measurement.
 *
 *   DOUBLE_NO_NVML    NVML gives no figure      DOUBLE_HOST_PIDS  NVML lists a container's host pids
 *   DOUBLE_NEIGHBOUR  another process allocates and frees all the time
 */
#include <cupti.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MIB (1LL << 20)
#define ADD(place, value) __atomic_add_fetch(&(place), (value), __ATOMIC_SEQ_CST)
#define GET(place) __atomic_load_n(&(place), __ATOMIC_SEQ_CST)

enum { DEVICES = 2, CONTEXT_BYTES = 500 * MIB, THREADS = 132 * 2048 };
static const long long TOTAL = 80 * 1024 * MIB;

struct CUctx_st { int device; long long bytes; size_t stack; };
struct object { long long bytes; int references; CUcontext context; };

static CUpti_CallbackFunc subscriber;
static char enabled[CUPTI_DRIVER_TRACE_CBID_SIZE];
static long long used[DEVICES], pooled, next_address = 1LL << 40;
static CUcontext primary[DEVICES];
static __thread CUcontext current, pushed;
static __thread int capturing;

/* CUPTI */

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback, void *data)
{
    if (subscriber)
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    subscriber = callback;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle)
{
    subscriber = NULL;
    memset(enabled, 0, sizeof enabled);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t on, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API)
        enabled[id] = on;
    return CUPTI_SUCCESS;
}

static void notify(int id, int site, const void *params, CUresult *result)
{
    CUpti_CallbackData data = {.callbackSite = site, .functionParams = params, .functionReturnValue = result,
                               .context = current, .symbolName = "_Z9use_stackPi"};
    if (subscriber && enabled[id])
        subscriber(NULL, CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
}

static void resource(int id, CUcontext context)
{
    if (subscriber)
        subscriber(NULL, CUPTI_CB_DOMAIN_RESOURCE, id, &(CUpti_ResourceData){.context = context});
}

#define UNPACK(...) __VA_ARGS__
#define CALL(name, signature, arguments, ...)                                     \
    CUresult name signature                                                       \
    {                                                                             \
        name##_params params = {UNPACK arguments};                                \
        CUresult result = CUDA_SUCCESS;                                           \
        notify(CUPTI_DRIVER_TRACE_CBID_##name, CUPTI_API_ENTER, &params, &result); \
        __VA_ARGS__;                                                              \
        notify(CUPTI_DRIVER_TRACE_CBID_##name, CUPTI_API_EXIT, &params, &result); \
        return result;                                                            \
    }

/* Objects. A handle is the object's address, so malloc reuses handles as the driver does. */

static void take(CUcontext context, long long bytes)
{
    ADD(used[context ? context->device : 0], bytes);
    if (context)
        ADD(context->bytes, bytes);
}

static void *make(long long bytes, CUcontext context)
{
    struct object *object = malloc(sizeof *object);
    *object = (struct object){bytes, 1, context};
    take(context, bytes);
    return object;
}

static void drop(void *handle)
{
    struct object *object = handle;
    if (ADD(object->references, -1))
        return;
    take(object->context, -object->bytes);
    free(object);
}

static long long pages(long long bytes)
{
    return bytes < 2 * MIB ? 0 : (bytes + 2 * MIB - 1) / (2 * MIB) * 2 * MIB;
}

static long long neighbour(void)
{
    static long long calls;
    return getenv("DOUBLE_NEIGHBOUR") ? ADD(calls, 1) % 7 * 100 * MIB : 0;
}

/* Devices and contexts */

CUresult cuInit(unsigned flags)
{
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *library = path ? dlopen(path, RTLD_NOW) : NULL;
    if (library)
        ((int (*)(void))dlsym(library, "InitializeInjection"))();
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress_v2(const char *name, void **function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *status)
{
    void *self = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    char second[128];
    snprintf(second, sizeof second, "%s_v2", name);
    *function = dlsym(self, second) ?: dlsym(self, name);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) { *count = DEVICES; return 0; }
CUresult cuDeviceGet(CUdevice *device, int ordinal) { *device = ordinal; return 0; }
CUresult cuDeviceGetName(char *name, int size, CUdevice device) { snprintf(name, size, "Test double"); return 0; }
CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device) { *bytes = TOTAL; return 0; }
CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device) { memset(uuid, device, sizeof *uuid); return 0; }
CUresult cuCtxGetCurrent(CUcontext *context) { *context = current; return 0; }
CUresult cuCtxSetCurrent(CUcontext context) { current = context; return 0; }
CUresult cuCtxPushCurrent_v2(CUcontext context) { pushed = current; current = context; return 0; }
CUresult cuCtxPopCurrent_v2(CUcontext *context) { *context = current; current = pushed; return 0; }
CUresult cuCtxGetDevice(CUdevice *device) { return current ? *device = current->device, 0 : CUDA_ERROR_INVALID_CONTEXT; }
CUresult cuCtxGetLimit(size_t *value, CUlimit which) { *value = which == CU_LIMIT_STACK_SIZE ? current->stack : 8 * MIB; return 0; }

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute which, CUdevice device)
{
    *value = which == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT ? 132
           : which == CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR ? 2048
           : which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 9 : 0;
    return CUDA_SUCCESS;
}

static CUcontext open_context(int device)
{
    CUcontext context = calloc(1, sizeof *context);
    *context = (struct CUctx_st){.device = device, .stack = 1024};
    take(context, CONTEXT_BYTES);
    resource(CUPTI_CBID_RESOURCE_CONTEXT_CREATED, context);
    return context;
}

static void close_context(CUcontext context)
{
    resource(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, context);
    take(context, -context->bytes);
    if (current == context)
        current = primary[context->device] == context ? NULL : primary[context->device];
}

static void set_stack(size_t bytes)
{
    take(current, ((long long)bytes - (long long)current->stack) * THREADS);
    current->stack = bytes;
}

CALL(cuDevicePrimaryCtxRetain, (CUcontext *out, CUdevice d), (out, d), *out = primary[d] = primary[d] ?: open_context(d))
CALL(cuDevicePrimaryCtxRelease_v2, (CUdevice d), (d), close_context(primary[d]); primary[d] = NULL)
CALL(cuCtxCreate_v4, (CUcontext *out, CUctxCreateParams *p, unsigned f, CUdevice d), (out, p, f, d), *out = current = open_context(d))
CALL(cuCtxDestroy_v2, (CUcontext context), (context), close_context(context))
CALL(cuCtxSetLimit, (CUlimit which, size_t value), (which, value), set_stack(value))
CALL(cuMemGetInfo_v2, (size_t *available, size_t *total), (available, total),
     if (current) *available = (*total = TOTAL) - GET(used[current->device]) - neighbour();
     else result = CUDA_ERROR_INVALID_CONTEXT)
CALL(cuStreamSynchronize, (CUstream stream), (stream), )
CUresult cuCtxSynchronize(void) { return cuStreamSynchronize(NULL); }
CALL(cuMemsetD8_v2, (CUdeviceptr p, unsigned char value, size_t count), (p, value, count), )

CALL(cuMemcpyDtoH_v2, (void *to, CUdeviceptr from, size_t count), (to, from, count), )

/* A library's image is its size, which it takes when its kernel is first launched. */
struct CUlib_st { long long bytes, taken; struct CUkern_st { struct CUlib_st *library; } kernel; };

CALL(cuLibraryLoadData, (CUlibrary *out, const void *image, CUjit_option *a, void **b, unsigned c, CUlibraryOption *d,
                         void **e, unsigned f), (out, image, a, b, c, d, e, f),
     *out = malloc(sizeof **out); **out = (struct CUlib_st){(long long)image, 0, {*out}})
CALL(cuLibraryGetKernel, (CUkernel *out, CUlibrary library, const char *name), (out, library, name), *out = &library->kernel)
CALL(cuLibraryUnload, (CUlibrary library), (library), take(current, -library->taken); free(library))

static void run(CUfunction function)
{
    if ((size_t)function >= MIB) {
        CUlibrary library = ((CUkernel)function)->library;
        take(current, library->bytes - library->taken);
        library->taken = library->bytes;
    } else if ((size_t)function > current->stack) {
        set_stack((size_t)function);
    }
}

/* Any other function's handle is the size of its stack. */
CALL(cuLaunchKernel, (CUfunction f, unsigned a, unsigned b, unsigned c, unsigned x, unsigned y, unsigned z,
                      unsigned shared, CUstream stream, void **arguments, void **extra),
     (f, a, b, c, x, y, z, shared, stream, arguments, extra), run(f))

/* Memory. An odd pointer is not one of ours. */

CALL(cuMemAlloc_v2, (CUdeviceptr *out, size_t bytes), (out, bytes),
     if (bytes > (size_t)TOTAL) result = CUDA_ERROR_OUT_OF_MEMORY;
     else *out = bytes ? (CUdeviceptr)make(pages(bytes), current) : 0)
CALL(cuMemAllocPitch_v2, (CUdeviceptr *out, size_t *pitch, size_t width, size_t height, unsigned element),
     (out, pitch, width, height, element),
     *pitch = (width + 511) / 512 * 512; *out = (CUdeviceptr)make(pages(*pitch * height), current))
CALL(cuMemAllocManaged, (CUdeviceptr *out, size_t bytes, unsigned f), (out, bytes, f), *out = (CUdeviceptr)make(0, current))
CALL(cuMemHostAlloc, (void **out, size_t bytes, unsigned f), (out, bytes, f), *out = make(0, current))
CALL(cuMemFree_v2, (CUdeviceptr p), (p),
     if (p & 1 || getenv("DOUBLE_FREES_FAIL")) result = CUDA_ERROR_INVALID_VALUE; else if (p) drop((void *)p))
CALL(cuArrayCreate_v2, (CUarray *out, const CUDA_ARRAY_DESCRIPTOR *d), (out, d),
     *out = make(pages(d->Width * (d->Height ?: 1) * d->NumChannels * 4 / (d->Format == CU_AD_FORMAT_FLOAT ? 1 : 32)), current))
CALL(cuArrayDestroy, (CUarray array), (array), drop(array))

CALL(cuMemAllocAsync, (CUdeviceptr *out, size_t bytes, CUstream stream), (out, bytes, stream),
     *out = (CUdeviceptr)make(pages(bytes), NULL); if (bytes >= 2 * MIB) ADD(pooled, pages(bytes)))
CALL(cuMemFreeAsync, (CUdeviceptr p, CUstream stream), (p, stream),
     if (((struct object *)p)->bytes) ADD(pooled, -((struct object *)p)->bytes); drop((void *)p))
CUresult cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice device) { *pool = (CUmemoryPool)&pooled; return 0; }
CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute which, void *value) { *(long long *)value = GET(pooled); return 0; }

static struct { CUdeviceptr address; struct object *object; } mappings[16];

static struct object **mapping(CUdeviceptr address)
{
    int i = 0;
    while (mappings[i].address && mappings[i].address != address)
        i++;
    mappings[i].address = address;
    return &mappings[i].object;
}

CALL(cuMemCreate, (CUmemGenericAllocationHandle *out, size_t bytes, const CUmemAllocationProp *p, unsigned long long f),
     (out, bytes, p, f), *out = (uintptr_t)make(bytes, NULL))
CALL(cuMemRelease, (CUmemGenericAllocationHandle handle), (handle), drop((void *)handle))
CALL(cuMemMap, (CUdeviceptr p, size_t bytes, size_t offset, CUmemGenericAllocationHandle handle, unsigned long long f),
     (p, bytes, offset, handle, f), (*mapping(p) = (void *)handle)->references++)
CALL(cuMemUnmap, (CUdeviceptr p, size_t bytes), (p, bytes), drop(*mapping(p)))
CALL(cuMemRetainAllocationHandle, (CUmemGenericAllocationHandle *out, void *p), (out, p),
     (*mapping((CUdeviceptr)p))->references++; *out = (uintptr_t)*mapping((CUdeviceptr)p))
CUresult cuMemAddressReserve(CUdeviceptr *out, size_t bytes, size_t a, CUdeviceptr p, unsigned long long f) { *out = ADD(next_address, 1LL << 32); return 0; }
CUresult cuMemAddressFree(CUdeviceptr p, size_t bytes) { return 0; }
CUresult cuMemSetAccess(CUdeviceptr p, size_t bytes, const CUmemAccessDesc *d, size_t count) { return 0; }

/* Handles. A green context gives nothing back. */

CALL(cuStreamCreate, (CUstream *out, unsigned f), (out, f), *out = make(2 * MIB, current))
CALL(cuStreamDestroy_v2, (CUstream stream), (stream), drop(stream))
CALL(cuModuleLoadData, (CUmodule *out, const void *image), (out, image), *out = make(64 * MIB, current))
CALL(cuModuleUnload, (CUmodule module), (module), drop(module))
CALL(cuGreenCtxCreate, (CUgreenCtx *out, CUdevResourceDesc r, CUdevice d, unsigned f), (out, r, d, f),
     *out = make(0, current); take(current, 4 * MIB))
CALL(cuGreenCtxDestroy, (CUgreenCtx green), (green), drop(green))

/* NVML */

struct process { unsigned pid; unsigned long long bytes; unsigned gpu_instance, compute_instance; };

int nvmlInit_v2(void) { return getenv("DOUBLE_NO_NVML") ? 9 : 0; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = 0; return 0; }
int nvmlDeviceGetHandleByUUID(const char *uuid, void **device) { *device = &used[uuid[5] - '0']; return 0; }

int nvmlDeviceGetComputeRunningProcesses_v3(long long *device, unsigned *count, struct process *processes)
{
    processes[0] = (struct process){getpid() + (getenv("DOUBLE_HOST_PIDS") ? 5000000 : 0), GET(*device)};
    processes[1] = (struct process){4999999, neighbour()};
    *count = getenv("DOUBLE_NEIGHBOUR") ? 2 : 1;
    return 0;
}
