/* The calling thread's native stack. */
#pragma once

#include "scratch.h"

enum { MAX_FRAMES = 64, MAX_OWN_FRAMES = 16 };

/* It begins with the probe's own frames. One call can come through several sets of those, so they are in no site. */
struct stack {
    uint64_t hash; /* of the program's frames */
    int depth, own_frames;
    uintptr_t base; /* where unwinding began */
    uintptr_t returns[MAX_OWN_FRAMES + MAX_FRAMES];
    const uintptr_t *slots[MAX_OWN_FRAMES + MAX_FRAMES];
};

/* Valid until the thread's next call. */
const struct stack *unwind(void);
/* Leaves out all that the outermost frame in a library has called. It always reads the unwind tables. */
void unwind_from_outermost(struct stack *stack, bool (*is_in_library)(uintptr_t code));
