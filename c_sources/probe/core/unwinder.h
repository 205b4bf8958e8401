/* The calling thread's native stack. */
#pragma once

#include "scratch.h"

enum { MAX_FRAMES = 64 };

struct stack {
    uint64_t hash;
    int depth;
    uintptr_t base; /* where unwinding began */
    uintptr_t returns[MAX_FRAMES];
    const uintptr_t *slots[MAX_FRAMES];
};

/* Valid until the thread's next call. */
const struct stack *unwind(void);
/* Leaves out all that the outermost frame in a library has called. It always reads the unwind tables. */
void unwind_from_outermost(struct stack *stack, bool (*is_in_library)(uintptr_t code));
