/* The pools that are found from inside the program's own Python. harness/agent has the other half. */
#pragma once

#include "pool.h"

extern struct pool_source cupy_source, jax_source;

/* Where a type object of a 64-bit CPython with the GIL keeps these functions. The caller has checked that layout. */
enum type_slot { TYPE_DEALLOC = 48, TYPE_ALLOC = 304, TYPE_FREE = 320 };

/* Returns the function that was there. */
static inline void *replace_slot(char *type, enum type_slot slot, void *function)
{
    return __atomic_exchange_n((void **)(type + slot), function, __ATOMIC_RELAXED);
}
