/* Reading unwind tables costs microseconds, more than a stream-ordered allocation does. So each
 * thread remembers where its recent stacks kept their return addresses. If unwinding begins at the
 * same place and each of those slots holds the same address, it is the same stack. */
#include "unwinder.h"

#include <unwind.h>

#define READS_STACK __attribute__((no_sanitize("address", "thread")))

enum { REMEMBERED = 16 };

static __thread struct {
    struct stack stacks[REMEMBERED];
    unsigned next;
} recent;

static void empty(struct stack *stack)
{
    stack->hash = 0;
    stack->depth = stack->own_frames = 0;
}

/* The linker defines both symbols. */
static bool is_own_code(uintptr_t address)
{
    extern const char __ehdr_start[] __attribute__((visibility("hidden")));
    extern const char _etext[] __attribute__((visibility("hidden")));
    return address >= (uintptr_t)__ehdr_start && address < (uintptr_t)_etext;
}

READS_STACK static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *data)
{
    struct stack *stack = data;
    uintptr_t address = _Unwind_GetIP(context);
    int programs_frames = stack->depth - stack->own_frames;
    if (!address || programs_frames == MAX_FRAMES)
        return _URC_END_OF_STACK;
    /* On x86-64 a return address lies just under its frame. Elsewhere nothing is remembered. */
    const uintptr_t *slot = (const uintptr_t *)_Unwind_GetCFA(context) - 1;
    if ((uintptr_t)slot < stack->base)
        return _URC_NO_REASON; /* the unwinder's own frames */
    if (*slot != address)
        slot = NULL;
    stack->slots[stack->depth] = slot;
    stack->returns[stack->depth++] = address;
    if (!programs_frames && stack->own_frames < MAX_OWN_FRAMES && is_own_code(address))
        stack->own_frames++;
    else
        stack->hash = mix(stack->hash, address);
    return _URC_NO_REASON;
}

READS_STACK static bool still_there(const struct stack *stack)
{
    for (int i = 0; i < stack->depth; i++)
        if (!stack->slots[i] || *stack->slots[i] != stack->returns[i])
            return false;
    return stack->depth > 0;
}

__attribute__((noinline)) const struct stack *unwind(void)
{
    uintptr_t base = (uintptr_t)__builtin_frame_address(0);
    struct stack *stacks = recent.stacks;
    for (int i = 0; i < REMEMBERED; i++)
        if (stacks[i].base == base && still_there(&stacks[i]))
            return &stacks[i];
    struct stack *stack = &stacks[recent.next++ % REMEMBERED];
    empty(stack);
    stack->base = base;
    _Unwind_Backtrace(visit, stack);
    return stack;
}

struct trimming {
    struct stack *stack;
    bool (*is_in_library)(uintptr_t code);
};

static _Unwind_Reason_Code visit_and_trim(struct _Unwind_Context *context, void *data)
{
    struct trimming *trimming = data;
    if (trimming->is_in_library(_Unwind_GetIP(context)))
        empty(trimming->stack);
    return visit(context, trimming->stack);
}

void unwind_from_outermost(struct stack *stack, bool (*is_in_library)(uintptr_t code))
{
    empty(stack);
    stack->base = (uintptr_t)__builtin_frame_address(0);
    _Unwind_Backtrace(visit_and_trim, &(struct trimming){stack, is_in_library});
}
