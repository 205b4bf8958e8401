/* The methods of a CuPy MemoryHook. Written in Python, they would cost a fifth of a small kernel's launch.
 * They use only CPython's stable interface, and CuPy calls them with keywords alone. */
#include <dlfcn.h>

#include "inside.h"

struct pool_source cupy_source = {"CuPy", "array", &TENSOR, NULL};

static void *none, *address_keyword, *bytes_keyword;
static void (*keep)(void *), *(*tuple_item)(void *, long);
static long (*tuple_size)(void *);
static uint64_t (*as_integer)(void *);

static void *nothing(void)
{
    keep(none);
    return none;
}

/* Keywords are interned, so their addresses can be compared. */
static bool read_arguments(void **values, long positional, void *keywords, uint64_t *address, int64_t *bytes)
{
    int found = 0;
    for (long i = keywords ? tuple_size(keywords) : 0; i--;) {
        void *keyword = tuple_item(keywords, i);
        if (keyword == address_keyword)
            *address = as_integer(values[positional + i]);
        if (keyword == bytes_keyword)
            *bytes = (int64_t)as_integer(values[positional + i]);
        found += keyword == address_keyword || keyword == bytes_keyword;
    }
    if (found != 2)
        pool_doubt(&cupy_source, DOUBT_HOOK);
    return found == 2;
}

#define METHOD(name) static void *name(void *self, void **values, long positional, void *keywords)
#define IS_READ(address, bytes) \
    ((void)self, pool_open(&cupy_source) && read_arguments(values, positional, keywords, &address, &bytes))

METHOD(after_malloc)
{
    uint64_t address = 0;
    int64_t bytes = 0;
    if (!IS_READ(address, bytes) || !bytes)
        return nothing();
    if (address)
        pool_made(&cupy_source, pool_account(&cupy_source, cupy_source.part), address, bytes);
    else
        pool_ran_out(&cupy_source, bytes);
    return nothing();
}

METHOD(before_free)
{
    uint64_t address = 0;
    int64_t bytes = 0;
    if (IS_READ(address, bytes) && !pool_released(&cupy_source, address))
        pool_doubt(&cupy_source, DOUBT_EVENTS);
    return nothing();
}

METHOD(ignore)
{
    (void)self, (void)values, (void)positional, (void)keywords;
    return nothing();
}

/* Returns a new function object: 0 follows a malloc, 1 precedes a free, and 2 does nothing. */
EXPORTED void *leakcov_cupy_method(int which)
{
    enum { FAST_CALL_WITH_KEYWORDS = 0x82 };
    static struct { const char *name; void *function; int flags; const char *doc; } methods[] = {
        {"leakcov_after_malloc", after_malloc, FAST_CALL_WITH_KEYWORDS, NULL},
        {"leakcov_before_free", before_free, FAST_CALL_WITH_KEYWORDS, NULL},
        {"leakcov_ignore", ignore, FAST_CALL_WITH_KEYWORDS, NULL},
    };
    void *(*intern)(const char *) = dlsym(RTLD_DEFAULT, "PyUnicode_InternFromString");
    void *(*new_function)(void *, void *, void *) = dlsym(RTLD_DEFAULT, "PyCFunction_NewEx");
    none = dlsym(RTLD_DEFAULT, "_Py_NoneStruct");
    keep = dlsym(RTLD_DEFAULT, "Py_IncRef");
    tuple_size = dlsym(RTLD_DEFAULT, "PyTuple_Size");
    tuple_item = dlsym(RTLD_DEFAULT, "PyTuple_GetItem");
    as_integer = dlsym(RTLD_DEFAULT, "PyLong_AsUnsignedLongLongMask");
    address_keyword = intern("mem_ptr");
    bytes_keyword = intern("mem_size");
    return new_function(&methods[which], NULL, NULL);
}
