/* The device storage of OpenMP's mappings and of omp_target_alloc. LLVM's runtime keeps small ones in a
 * pool, which it frees whole at exit. The declarations are those of OMPT, in the OpenMP 5.1 standard. */
#include "pool.h"

enum { CALLBACK_DEVICE_INITIALIZE = 12, CALLBACK_DATA_OPERATION = 34 };
enum { BEGIN = 1, END = 2, ALLOCATE = 1, DELETE = 4, ALLOCATE_ASYNC = 17, DELETE_ASYNC = 20 };

static const struct kind MAPPING = {"omp-mapping", KEYS_OPENMP, IN_PEAK};
static struct pool_source source = {"LLVM OpenMP", "mapping", &MAPPING, NULL};

/* The pool is opened here, because this shows that the offload runtime does report. */
static void on_device(void)
{
    pool_open(&source);
}

static void on_data(int endpoint, void *task, void *target, void *id, int operation, void *from, int from_device,
                    void *to, int to_device, size_t bytes)
{
    (void)task, (void)target, (void)id, (void)from_device, (void)to_device;
    bool allocated = (operation == ALLOCATE || operation == ALLOCATE_ASYNC) && endpoint & END && to;
    bool freed = (operation == DELETE || operation == DELETE_ASYNC) && endpoint & BEGIN && (to || from);
    if (!(allocated || freed) || !pool_open(&source))
        return;
    if (allocated)
        pool_allocated(&source, pool_site(&source), (uintptr_t)to, (uintptr_t)to, (int64_t)bytes);
    else if (!pool_freed(&source, (uintptr_t)(to ?: from))) /* LLVM gives the device's address as the source */
        pool_warning(&source, WARNING_EVENTS);
}

static int initialize(void *(*look_up)(const char *))
{
    int (*set_callback)(int, void *) = look_up("ompt_set_callback");
    if (set_callback) {
        set_callback(CALLBACK_DEVICE_INITIALIZE, on_device);
        set_callback(CALLBACK_DATA_OPERATION, on_data);
    }
    return set_callback != NULL;
}

static void finalize(void) {}

EXPORTED void *leakcov_openmp(void)
{
    static struct {
        void *initialize, *finalize, *data;
    } tool = {initialize, finalize, NULL};
    return &tool;
}
