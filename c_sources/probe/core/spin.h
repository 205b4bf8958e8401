/* A lock for the few instructions of one update. It costs less than half of what a mutex does. */
#pragma once

#include <sched.h>

#include "scratch.h"

static inline void spin_lock(int64_t *lock)
{
    while (__atomic_exchange_n(lock, 1, __ATOMIC_ACQUIRE))
        sched_yield();
}

static inline void spin_unlock(int64_t *lock)
{
    STORE(*lock, 0);
}
