/* What a kernel is given. Its parameters are read after the driver has accepted them, and only as far as the driver
 * says that each one reaches, so that reading cannot fault. */
#include <stdlib.h>

#include "decode.h"
#include "driver.h"

struct signature {
    size_t count, sizes[];
};

/* NULL if this is no such handle. The driver refuses the index after the last as an invalid value. */
static struct signature *ask(int (*parameter)(handle_t, size_t, size_t *, size_t *), handle_t code)
{
    struct signature *signature = parameter ? calloc(1, sizeof *signature) : NULL;
    while (signature) {
        size_t offset, size;
        int result = parameter(code, signature->count, &offset, &size);
        if (result == RESULT_INVALID_VALUE)
            return signature;
        size_t room = sizeof *signature + (signature->count + 1) * sizeof size;
        struct signature *longer = result ? NULL : realloc(signature, room);
        if (!longer)
            break;
        signature = longer;
        signature->sizes[signature->count++] = size;
    }
    free(signature);
    return NULL;
}

/* The answer is kept only with a part whose end will be seen, since the driver gives its handle to other code then. */
static struct signature *learn(handle_t code, struct entry *part)
{
    bool may_be_kernel = !part || part->bytes;
    struct signature *signature = may_be_kernel ? ask(driver.cuKernelGetParamInfo, code) : NULL;
    signature = signature ?: ask(driver.cuFuncGetParamInfo, code);
    void *earlier = NULL;
    if (!part ||
        __atomic_compare_exchange_n(&part->notes, &earlier, signature, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        return signature;
    free(signature);
    return earlier;
}

/* All parameters may come in one buffer instead. */
static void visit_buffer(void **extra, parameter_visitor *visit, void *data)
{
    const void *buffer = NULL;
    const size_t *size = NULL;
    for (; (uintptr_t)extra[0] != EXTRA_END; extra += 2) {
        if ((uintptr_t)extra[0] == EXTRA_BUFFER)
            buffer = extra[1];
        if ((uintptr_t)extra[0] == EXTRA_BUFFER_SIZE)
            size = extra[1];
    }
    if (buffer && size)
        visit(buffer, *size, data);
}

static bool visit_parameters(handle_t code, struct entry *part, void **parameters, void **extra,
                             parameter_visitor *visit, void *data)
{
    if (!parameters) {
        if (extra)
            visit_buffer(extra, visit, data);
        return true;
    }
    struct signature *signature = (part ? LOAD(part->notes) : NULL) ?: learn(code, part);
    if (!signature)
        return false;
    for (size_t i = 0; i < signature->count; i++)
        visit(parameters[i], signature->sizes[i], data);
    if (!part)
        free(signature);
    return true;
}

bool each_parameter(handle_t code, void **parameters, void **extra, parameter_visitor *visit, void *data)
{
    return visit_parameters(code, code_part(code), parameters, extra, visit, data);
}

static void use_parameter(const void *value, size_t size, void *unused)
{
    (void)unused;
    track_use(value, size);
}

/* A tool would report the probe's refused questions as the program's errors. */
void launched(struct call *call)
{
    if (scratch->unmetered)
        return;
    handle_t code = ARGUMENT(call, handle_t, a);
    struct entry *part = code_part(code);
    void **extra = call->hook->c ? ARGUMENT(call, void **, c) : NULL;
    track_use_entry(part);
    if (!visit_parameters(code, part, ARGUMENT(call, void **, b), extra, use_parameter, NULL))
        track_use_everything();
}

void launched_with_config(struct call *call)
{
    use_handle(KIND_STREAM, ((struct launch_config *)call->words[0])->stream);
    launched(call);
}
