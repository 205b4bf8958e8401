/* CuPy's arrays, seen as the PooledMemory objects behind them are made and destroyed. A MemoryHook would be
 * simpler, but CuPy calls it four times for each array, which slows a loop of small kernels by a fifth.
 *
 * A PooledMemory is empty when it is made. The pool fills it in and then makes a MemoryPointer to it, so it is
 * recorded at that second step. The GIL guards all this. */
#include <dlfcn.h>

#include "python_pools.h"

struct pool_source cupy_source = {"CuPy", "array", &TENSOR, NULL};

static void *(*real_memory_alloc)(void *, long), *(*real_pointer_alloc)(void *, long);
static void (*real_memory_free)(void *), (*note_reserve)(void *);
static void *address_name, *bytes_name, *(*attribute)(void *, void *);
static void (*drop)(void *), (*clear_error)(void);
static int64_t (*as_integer)(void *);
static __thread void *uncharged;

/* Negative if it has no such number. */
static int64_t number_in(void *memory, void *name)
{
    void *value = attribute(memory, name);
    int64_t number = value ? as_integer(value) : -1;
    drop(value);
    if (number < 0)
        clear_error();
    return number;
}

/* Asking CuPy is slow. So it is asked when the driver's blocks have changed, or the last answer cannot be right. */
static void follow_reserve(void *memory)
{
    static int64_t driver_bytes = -1;
    bool is_outgrown = LOAD(cupy_source.pool->held_bytes) > LOAD(cupy_source.pool->reserved);
    if (is_outgrown || driver_bytes != LOAD(scratch->held_bytes)) {
        driver_bytes = LOAD(scratch->held_bytes);
        note_reserve(memory);
    }
}

static void capture(void *memory)
{
    int64_t bytes = number_in(memory, bytes_name), address = number_in(memory, address_name);
    if (bytes <= 0 || address < 0) {
        pool_warning(&cupy_source, WARNING_HOOK);
        return;
    }
    struct site *site = pool_site(&cupy_source);
    pool_allocated(&cupy_source, site, (uintptr_t)memory, (uint64_t)address, bytes);
    follow_reserve(memory);
}

static void *on_memory_alloc(void *type, long items)
{
    return uncharged = real_memory_alloc(type, items);
}

static void *on_pointer_alloc(void *type, long items)
{
    void *memory = uncharged;
    uncharged = NULL;
    if (memory && pool_open(&cupy_source))
        capture(memory);
    return real_pointer_alloc(type, items);
}

static void on_memory_free(void *memory)
{
    if (memory == uncharged)
        uncharged = NULL;
    else if (pool_open(&cupy_source))
        pool_freed(&cupy_source, (uintptr_t)memory);
    real_memory_free(memory);
}

EXPORTED void leakcov_cupy_watch(char *memory_type, char *pointer_type, void (*callback)(void *))
{
    void *(*intern)(const char *) = dlsym(RTLD_DEFAULT, "PyUnicode_InternFromString");
    attribute = dlsym(RTLD_DEFAULT, "PyObject_GetAttr");
    as_integer = dlsym(RTLD_DEFAULT, "PyLong_AsLongLong");
    drop = dlsym(RTLD_DEFAULT, "Py_DecRef");
    clear_error = dlsym(RTLD_DEFAULT, "PyErr_Clear");
    address_name = intern("ptr");
    bytes_name = intern("size");
    note_reserve = callback;
    real_memory_alloc = replace_slot(memory_type, TYPE_ALLOC, on_memory_alloc);
    real_memory_free = replace_slot(memory_type, TYPE_FREE, on_memory_free);
    real_pointer_alloc = replace_slot(pointer_type, TYPE_ALLOC, on_pointer_alloc);
}
