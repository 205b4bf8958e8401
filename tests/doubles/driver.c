/* A hand-made stand-in for libcuda and NVML, to drive the real probe without a GPU. It keeps a count
 * of used bytes. Its sizes imitate the recording's; none of its figures is a measurement. The calls
 * that need no types are in entry_points.c.
 *
 *   DOUBLE_NO_NVML    NVML gives no figure      DOUBLE_HOST_PIDS  NVML lists a container's host pids
 *   DOUBLE_NEIGHBOUR  another process allocates and frees all the time
 *   DOUBLE_OLD_DRIVER it gives no sizes of parameters   DOUBLE_BUSY  a reading takes 20 ms
 *   DOUBLE_INTEGRATED the GPU's free memory is the host's
 *   DOUBLE_MIG        the GPU is a MIG instance DOUBLE_MPS        the process is a client of MPS
 */
#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define MIB (1LL << 20)
#define ADD(place, value) __atomic_add_fetch(&(place), (value), __ATOMIC_SEQ_CST)
#define GET(place) __atomic_load_n(&(place), __ATOMIC_SEQ_CST)

enum { DEVICES = 2, CONTEXT_BYTES = 500 * MIB, THREADS = 132 * 2048 };
static const long long TOTAL = 80 * 1024 * MIB;

struct CUctx_st {
    int device;
    long long bytes;
    size_t stack;
};
struct object {
    long long bytes;
    int references;
    CUcontext context;
    long long pooled;
};

static long long used[DEVICES], pooled[DEVICES], next_address = 1LL << 40;
static CUcontext primary[DEVICES];
static __thread CUcontext current, pushed;
static int retains[DEVICES];

#define CALL(name, signature, ...)          \
    CUresult name signature                 \
    {                                       \
        CUresult result = CUDA_SUCCESS;     \
        __VA_ARGS__;                        \
        return result;                      \
    }

/* Objects. A handle is the object's address, so malloc reuses handles as the driver does. */

static void take(CUcontext context, long long bytes)
{
    ADD(used[context ? context->device : 0], bytes);
    if (context)
        ADD(context->bytes, bytes);
}

__attribute__((visibility("hidden"))) void *make(long long bytes, CUcontext context)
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

/* A block's address cannot be read, and no two overlap. Its high bits are its slot here, and freed slots are reused. */
enum { SLOT_BITS = 26, FIRST_SLOT = 1 << 18, MAX_SLOTS = 1 << 20 };
static struct slot {
    struct object *object;
    int next_free, length;
} slots[MAX_SLOTS];
static int slot_count = 1, first_free[2048]; /* by length */
static pthread_mutex_t slot_lock = PTHREAD_MUTEX_INITIALIZER;

static CUdeviceptr address_for(struct object *object, size_t bytes)
{
    pthread_mutex_lock(&slot_lock);
    int length = 1 + (int)(bytes >> SLOT_BITS) % 2047, slot = first_free[length];
    if (slot)
        first_free[length] = slots[slot].next_free;
    else
        slot = slot_count, slot_count += length;
    slots[slot] = (struct slot){object, 0, length};
    pthread_mutex_unlock(&slot_lock);
    return (CUdeviceptr)(FIRST_SLOT + slot) << SLOT_BITS;
}

static struct slot *slot_at(CUdeviceptr address)
{
    CUdeviceptr slot = (address >> SLOT_BITS) - FIRST_SLOT;
    return slot < MAX_SLOTS ? &slots[slot] : NULL;
}

static struct object *vacate(CUdeviceptr address)
{
    struct slot *slot = slot_at(address);
    pthread_mutex_lock(&slot_lock);
    struct object *object = slot->object;
    slot->object = NULL;
    slot->next_free = first_free[slot->length];
    first_free[slot->length] = (int)(slot - slots);
    pthread_mutex_unlock(&slot_lock);
    return object;
}

__attribute__((visibility("hidden"))) CUdeviceptr block_of(size_t bytes)
{
    return address_for(make(0, NULL), bytes);
}

static long long pages(long long bytes)
{
    return bytes < 2 * MIB ? 0 : (bytes + 2 * MIB - 1) / (2 * MIB) * 2 * MIB;
}

static long long host_bytes(void)
{
    long long resident = 0;
    FILE *file = getenv("DOUBLE_INTEGRATED") ? fopen("/proc/self/statm", "r") : NULL;
    if (file && fscanf(file, "%*d %lld", &resident))
        fclose(file);
    return resident * getpagesize();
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

CUresult cuDeviceGetCount(int *count)
{
    *count = DEVICES;
    return 0;
}
CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    *device = ordinal;
    return 0;
}
CUresult cuDeviceGetName(char *name, int size, CUdevice device)
{
    snprintf(name, size, "Test double");
    return 0;
}
CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device)
{
    *bytes = TOTAL;
    return 0;
}
CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device)
{
    memset(uuid, device, sizeof *uuid);
    return 0;
}
CUresult cuCtxGetCurrent(CUcontext *context)
{
    *context = current;
    return 0;
}
CUresult cuCtxSetCurrent(CUcontext context)
{
    current = context;
    return 0;
}
CUresult cuCtxPushCurrent_v2(CUcontext context)
{
    pushed = current;
    current = context;
    return 0;
}
CUresult cuCtxPopCurrent_v2(CUcontext *context)
{
    *context = current;
    current = pushed;
    return 0;
}
CUresult cuCtxGetDevice(CUdevice *device)
{
    return current ? *device = current->device, 0 : CUDA_ERROR_INVALID_CONTEXT;
}
CUresult cuCtxGetLimit(size_t *value, CUlimit which)
{
    *value = which == CU_LIMIT_STACK_SIZE ? current->stack : 8 * MIB;
    return 0;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute which, CUdevice device)
{
    *value = which == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT             ? 132
             : which == CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR ? 2048
             : which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR
                 ? 9
                 : which == CU_DEVICE_ATTRIBUTE_INTEGRATED && getenv("DOUBLE_INTEGRATED");
    return CUDA_SUCCESS;
}

static CUcontext open_context(int device)
{
    CUcontext context = calloc(1, sizeof *context);
    *context = (struct CUctx_st){.device = device, .stack = 1024};
    take(context, CONTEXT_BYTES);
    return context;
}

static void close_context(CUcontext context)
{
    take(context, -context->bytes);
    if (current == context)
        current = primary[context->device] == context ? NULL : primary[context->device];
}

static void set_stack(size_t bytes)
{
    take(current, ((long long)bytes - (long long)current->stack) * THREADS);
    current->stack = bytes;
}

CALL(cuDevicePrimaryCtxRetain, (CUcontext * out, CUdevice d), retains[d]++;
     *out = primary[d] = primary[d] ?: open_context(d))
CALL(cuDevicePrimaryCtxRelease_v2, (CUdevice d), if (!--retains[d]) cuDevicePrimaryCtxReset(d))
CALL(cuDevicePrimaryCtxReset_v2, (CUdevice d), if (primary[d]) close_context(primary[d]); primary[d] = NULL)
CALL(cuDevicePrimaryCtxGetState, (CUdevice d, unsigned *flags, int *active), *active = primary[d] != NULL)
CALL(cuCtxCreate_v4, (CUcontext * out, CUctxCreateParams *p, unsigned f, CUdevice d), *out = current = open_context(d))
CALL(cuCtxDestroy_v2, (CUcontext context), close_context(context))
CALL(cuCtxSetLimit, (CUlimit which, size_t value), set_stack(value))
CALL(cuMemGetInfo_v2, (size_t *available, size_t *total), if (getenv("DOUBLE_BUSY")) usleep(20000);
     if (current) *available = (*total = TOTAL) - GET(used[current->device]) - neighbour() - host_bytes();
     else result = CUDA_ERROR_INVALID_CONTEXT)

/* A library's image is its size, which it takes when its kernel is first launched. */
struct CUlib_st {
    long long bytes, taken;
    struct CUkern_st {
        struct CUlib_st *library;
    } kernel, function;
};

CALL(cuLibraryLoadData,
     (CUlibrary * out, const void *image, CUjit_option *a, void **b, unsigned c, CUlibraryOption *d, void **e,
      unsigned f),
     *out = malloc(sizeof **out);
     **out = (struct CUlib_st){(long long)image, 0, {*out}, {*out}})
CALL(cuLibraryGetKernel, (CUkernel * out, CUlibrary library, const char *name), *out = &library->kernel)
CALL(cuKernelGetFunction, (CUfunction * out, CUkernel kernel), *out = (CUfunction)&kernel->library->function)
CALL(cuLibraryUnload, (CUlibrary library), take(current, -library->taken); free(library))

CALL(cuKernelGetName, (const char **name, CUkernel kernel), *name = "k")
CALL(cuModuleGetFunction, (CUfunction * out, CUmodule module, const char *stack), *out = (CUfunction)atol(stack))
CALL(cuFuncGetName, (const char **name, CUfunction function), *name = "_Z9use_stackPi")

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

/* Every kernel takes an int, and then a structure of eight words. */
enum { ARGUMENT_WORDS = 8 };

static CUresult parameter(bool is_such_a_handle, size_t index, size_t *offset, size_t *size)
{
    if (getenv("DOUBLE_OLD_DRIVER"))
        return CUDA_ERROR_NOT_SUPPORTED;
    *offset = 8 * index, *size = index ? 8 * ARGUMENT_WORDS : sizeof(int);
    return !is_such_a_handle ? CUDA_ERROR_INVALID_HANDLE : index > 1 ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

static bool is_kernel(void *code)
{
    return (size_t)code >= MIB && code == &((CUkernel)code)->library->kernel;
}
CUresult cuKernelGetParamInfo(CUkernel code, size_t i, size_t *at, size_t *size)
{
    return parameter(is_kernel(code), i, at, size);
}
CUresult cuFuncGetParamInfo(CUfunction code, size_t i, size_t *at, size_t *size)
{
    return parameter(!is_kernel(code), i, at, size);
}

/* Any other function's handle is the size of its stack. */
CALL(cuLaunchKernel,
     (CUfunction f, unsigned a, unsigned b, unsigned c, unsigned x, unsigned y, unsigned z, unsigned shared,
      CUstream stream, void **arguments, void **extra),
     run(f))

/* Memory. An odd pointer is not one of ours. */

CALL(cuMemAlloc_v2, (CUdeviceptr * out, size_t bytes),
     if (bytes > (size_t)(TOTAL - GET(used[current ? current->device : 0]))) result = CUDA_ERROR_OUT_OF_MEMORY;
     else *out = bytes ? address_for(make(pages(bytes), current), bytes) : 0)
CALL(cuMemAllocPitch_v2, (CUdeviceptr * out, size_t *pitch, size_t width, size_t height, unsigned element),
     *pitch = (width + 511) / 512 * 512;
     *out = address_for(make(pages(*pitch * height), current), *pitch *height))
CALL(cuMemAllocManaged, (CUdeviceptr * out, size_t bytes, unsigned f), *out = block_of(bytes))
CALL(cuMemHostAlloc, (void **out, size_t bytes, unsigned f),
     *out = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0))
CALL(cuPointerGetAttributes, (unsigned count, CUpointer_attribute *which, void **values, CUdeviceptr p),
     if (count) * (unsigned *)values[0] = slot_at(p) ? CU_MEMORYTYPE_DEVICE : 0)
CALL(cuMemFree_v2, (CUdeviceptr p),
     if (p & 1 || getenv("DOUBLE_FREES_FAIL") || (slot_at(p) && !slot_at(p)->object)) result = CUDA_ERROR_INVALID_VALUE;
     else if (slot_at(p)) drop(vacate(p)))
CALL(cuArrayCreate_v2, (CUarray * out, const CUDA_ARRAY_DESCRIPTOR *d),
     *out = make(pages(d->Width * (d->Height ?: 1) * d->NumChannels * 4 / (d->Format == CU_AD_FORMAT_FLOAT ? 1 : 32)),
                 current))
CALL(cuArrayDestroy, (CUarray array), drop(array))

/* Each device has a pool, which keeps what is freed if DOUBLE_POOLS_KEEP is set. A block is on its stream's device. */
static CUcontext context_of(CUstream stream)
{
    return (uintptr_t)stream > (uintptr_t)MIB && ((struct object *)stream)->context ? ((struct object *)stream)->context
                                                                                    : current;
}

static void pool_take(CUstream stream, long long bytes)
{
    int device = context_of(stream) ? context_of(stream)->device : 0;
    ADD(used[device], bytes);
    ADD(pooled[device], bytes);
}

CALL(cuDeviceCanAccessPeer, (int *can, CUdevice device, CUdevice peer), *can = device != peer)
CALL(cuStreamGetCtx, (CUstream stream, CUcontext *out), *out = context_of(stream))
CALL(cuMemAllocAsync, (CUdeviceptr * out, size_t bytes, CUstream stream), struct object *object = make(0, NULL);
     object->pooled = pages(bytes); *out = address_for(object, bytes);
     if (object->pooled) pool_take(stream, object->pooled))
CALL(cuMemFreeAsync, (CUdeviceptr p, CUstream stream), struct object *object = vacate(p);
     if (object->pooled && !getenv("DOUBLE_POOLS_KEEP")) pool_take(stream, -object->pooled); drop(object))
CUresult cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice device)
{
    *pool = (CUmemoryPool)&pooled[device];
    return 0;
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute which, void *value)
{
    long long *reserved = (long long *)pool;
    *(long long *)value = reserved >= pooled && reserved < pooled + DEVICES ? GET(*reserved) : 0;
    return CUDA_SUCCESS;
}

static struct {
    CUdeviceptr address;
    struct object *object;
} mappings[16];

static struct object **mapping(CUdeviceptr address)
{
    int i = 0;
    while (mappings[i].address && mappings[i].address != address)
        i++;
    mappings[i].address = address;
    return &mappings[i].object;
}

CALL(cuMemCreate,
     (CUmemGenericAllocationHandle * out, size_t bytes, const CUmemAllocationProp *p, unsigned long long f),
     *out = (uintptr_t)make(bytes, NULL))
CALL(cuMemRelease, (CUmemGenericAllocationHandle handle), drop((void *)handle))
CALL(cuMemMap, (CUdeviceptr p, size_t bytes, size_t offset, CUmemGenericAllocationHandle handle, unsigned long long f),
     (*mapping(p) = (void *)handle)->references++)
CALL(cuMemUnmap, (CUdeviceptr p, size_t bytes), drop(*mapping(p)))
CALL(cuMemRetainAllocationHandle, (CUmemGenericAllocationHandle * out, void *p),
     (*mapping((CUdeviceptr)p))->references++;
     *out = (uintptr_t)*mapping((CUdeviceptr)p))
CUresult cuMemAddressReserve(CUdeviceptr *out, size_t bytes, size_t a, CUdeviceptr p, unsigned long long f)
{
    *out = p ?: (CUdeviceptr)ADD(next_address, 1LL << 32);
    return 0;
}
CUresult cuMemAddressFree(CUdeviceptr p, size_t bytes)
{
    return 0;
}
CUresult cuMemSetAccess(CUdeviceptr p, size_t bytes, const CUmemAccessDesc *d, size_t count)
{
    return 0;
}

/* A graph is a list of nodes. */
struct CUgraphNode_st {
    CUgraphNodeType type;
    CUDA_MEM_ALLOC_NODE_PARAMS made;
    CUgraph child;
    CUDA_MEMCPY3D copy;
    int number;
    uint64_t words[ARGUMENT_WORDS];
    void *parameters[2];
};
struct CUgraph_st {
    size_t count;
    struct CUgraphNode_st nodes[8];
};

static CUgraphNode add(CUgraph graph, CUgraphNodeType type)
{
    graph->nodes[graph->count].type = type;
    return &graph->nodes[graph->count++];
}

CALL(cuGraphCreate, (CUgraph * out, unsigned f), *out = calloc(1, sizeof **out))
CALL(cuGraphAddMemAllocNode,
     (CUgraphNode * out, CUgraph graph, const CUgraphNode *d, size_t n, CUDA_MEM_ALLOC_NODE_PARAMS *made),
     made->dptr = block_of(made->bytesize);
     (*out = add(graph, CU_GRAPH_NODE_TYPE_MEM_ALLOC))->made = *made)
CALL(cuGraphAddKernelNode_v2,
     (CUgraphNode * out, CUgraph graph, const CUgraphNode *d, size_t n, const CUDA_KERNEL_NODE_PARAMS *p),
     memcpy((*out = add(graph, CU_GRAPH_NODE_TYPE_KERNEL))->words, p->kernelParams[1], sizeof(*out)->words))
CALL(cuGraphKernelNodeGetParams_v2, (CUgraphNode node, CUDA_KERNEL_NODE_PARAMS *p), node->parameters[0] = &node->number;
     node->parameters[1] = node->words;
     *p = (CUDA_KERNEL_NODE_PARAMS){(CUfunction)16, .kernelParams = node->parameters})
CALL(cuGraphAddMemcpyNode,
     (CUgraphNode * out, CUgraph graph, const CUgraphNode *d, size_t n, const CUDA_MEMCPY3D *copy, CUcontext c),
     (*out = add(graph, CU_GRAPH_NODE_TYPE_MEMCPY))->copy = *copy)
CALL(cuGraphMemcpyNodeGetParams, (CUgraphNode node, CUDA_MEMCPY3D *copy), *copy = node->copy)
CALL(cuGraphAddChildGraphNode, (CUgraphNode * out, CUgraph graph, const CUgraphNode *d, size_t n, CUgraph child),
     (*out = add(graph, CU_GRAPH_NODE_TYPE_GRAPH))->child = child)
CALL(cuGraphChildGraphNodeGetGraph, (CUgraphNode node, CUgraph *child), *child = node->child)
CALL(cuGraphAddNode_v2,
     (CUgraphNode * out, CUgraph graph, const CUgraphNode *d, const CUgraphEdgeData *e, size_t n, CUgraphNodeParams *p),
     if (p->type != CU_GRAPH_NODE_TYPE_MEM_ALLOC) *out = add(graph, p->type);
     else cuGraphAddMemAllocNode(out, graph, d, n, (CUDA_MEM_ALLOC_NODE_PARAMS *)&p->alloc))
CALL(cuGraphGetNodes, (CUgraph graph, CUgraphNode *nodes, size_t *count), *count = graph->count;
     for (size_t i = 0; nodes && i < *count; i++) nodes[i] = &graph->nodes[i])
CALL(cuGraphNodeGetType, (CUgraphNode node, CUgraphNodeType *type), *type = node->type)
CALL(cuGraphMemAllocNodeGetParams, (CUgraphNode node, CUDA_MEM_ALLOC_NODE_PARAMS *made), *made = node->made)

/* Handles. A green context gives nothing back. */

CALL(cuStreamCreate, (CUstream * out, unsigned f), *out = make(2 * MIB, current))
CALL(cuStreamDestroy_v2, (CUstream stream), drop(stream))
CALL(cuModuleLoadData, (CUmodule * out, const void *image), *out = make(64 * MIB, current))
CALL(cuModuleUnload, (CUmodule module), drop(module))
CALL(cuGreenCtxCreate, (CUgreenCtx * out, CUdevResourceDesc r, CUdevice d, unsigned f), *out = make(0, current);
     take(current, 4 * MIB))
CALL(cuGreenCtxDestroy, (CUgreenCtx green), drop(green))

/* NVML */

/* With LARGER_ENTRIES it is an early release of driver 535. */
struct process {
    unsigned pid;
    unsigned long long bytes;
    unsigned gpu_instance, compute_instance;
#ifdef LARGER_ENTRIES
    unsigned long long protected_bytes;
#endif
};

int nvmlInit_v2(void)
{
    return getenv("DOUBLE_NO_NVML") ? 9 : 0;
}
int nvmlDeviceGetCount_v2(unsigned *count)
{
    *count = 0;
    return 0;
}
int nvmlDeviceGetConfComputeMemSizeInfo(void)
{
    return 3;
}
#ifndef LARGER_ENTRIES
int nvmlDeviceGetRunningProcessDetailList(void)
{
    return 3;
}
#endif

int nvmlDeviceGetHandleByUUID(const char *uuid, void **device)
{
    *device = &used[uuid[5] - '0'];
    return strncmp(uuid, getenv("DOUBLE_MIG") ? "MIG-" : "GPU-", 4) ? 6 : 0;
}

static int list(long long *device, unsigned *count, struct process *processes)
{
    *count = 0;
    if (getenv("DOUBLE_NEIGHBOUR"))
        processes[(*count)++] = (struct process){4999999, neighbour()};
    processes[(*count)++] = (struct process){getpid() + (getenv("DOUBLE_HOST_PIDS") ? 5000000 : 0), GET(*device)};
    return 0;
}

int nvmlDeviceGetComputeRunningProcesses_v3(long long *device, unsigned *count, struct process *processes)
{
    if (!getenv("DOUBLE_MPS"))
        return list(device, count, processes);
    *count = 1;
    processes[0] = (struct process){4999998, 30 * MIB}; /* the server */
    return 0;
}

int nvmlDeviceGetMPSComputeRunningProcesses_v3(long long *device, unsigned *count, struct process *processes)
{
    return getenv("DOUBLE_MPS") ? list(device, count, processes) : (*count = 0);
}
