/* The entry point. The driver loads the probe through CUDA_INJECTION64_PATH during cuInit.
 *
 *   LEAKCOV_SCRATCH  the folder for the scratch file; without it the probe does nothing
 *   LEAKCOV_CUPTI    the CUPTI library to load, unless the program has its own
 *   LEAKCOV_SKIP     driver calls to leave unhooked, separated by commas
 *   LEAKCOV_IDLE     take the callbacks but do nothing, so that a benchmark can time CUPTI alone
 */
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "decode.h"
#include "driver.h"
#include "metering.h"
#include "nvml.h"
#include "yield.h"

enum { MAX_NESTING = 8 };

static const struct hook *hook_by_id[CUPTI_DRIVER_TRACE_CBID_SIZE];
static CUpti_SubscriberHandle subscriber;
static __typeof__(cuptiUnsubscribe) *unsubscribe;

static __thread struct thread {
    bool busy; /* the probe's own driver calls come back as callbacks too */
    int depth;
    struct call calls[MAX_NESTING];
} thread;

static void on_driver_call(struct thread *self, const struct hook *hook, const CUpti_CallbackData *data)
{
    if (data->callbackSite == CUPTI_API_ENTER) {
        if (self->depth++ >= MAX_NESTING)
            return;
        struct call *call = &self->calls[self->depth - 1];
        *call = (struct call){.hook = hook, .params = data->functionParams, .context = data->context,
                              .nested = self->depth > 1};
        metering_decide(call);
        if (hook->before)
            hook->before(call);
        metering_before(call);
        return;
    }
    if (!self->depth || --self->depth >= MAX_NESTING)
        return;
    struct call *call = &self->calls[self->depth];
    call->params = data->functionParams;
    if (hook->policy == LAUNCH && !strcmp(hook->cause, "launch"))
        call->kernel = data->symbolName;
    CUresult result = *(const CUresult *)data->functionReturnValue;
    if (result == CUDA_ERROR_OUT_OF_MEMORY && !call->nested)
        ran_out(call);
    if (result == CUDA_SUCCESS) {
        if (hook->after)
            hook->after(call);
    } else if (call->metered || hook->policy == BATCHED) {
        metering_checkpoint(call); /* out of memory, perhaps: the program may be about to die */
    }
    if (call->taken)
        track_put_back(call->taken);
    metering_after(call);
}

static void on_resource(struct thread *self, CUpti_CallbackId id, const CUpti_ResourceData *data)
{
    struct call *call = self->depth && self->depth <= MAX_NESTING ? &self->calls[self->depth - 1] : NULL;
    if (call && !strcmp(call->hook->cause, "green-context"))
        return; /* it lives inside the primary context, and what it allocates belongs to that */
    if (id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED)
        metering_context_created(call, data->context);
    else if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING)
        metering_context_ending(data->context);
}

static void CUPTIAPI on_callback(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                 const void *data)
{
    (void)unused;
    struct thread *self = &thread;
    if (self->busy || !track_recording())
        return;
    int saved_errno = errno;
    self->busy = true;
    if (domain == CUPTI_CB_DOMAIN_RESOURCE)
        on_resource(self, id, data);
    else if (id < COUNT_OF(hook_by_id) && hook_by_id[id])
        on_driver_call(self, hook_by_id[id], data);
    self->busy = false;
    errno = saved_errno;
}

static void at_exit(void)
{
    if (thread.busy || !track_recording())
        return;
    thread.busy = true;
    metering_exit();
    thread.busy = false;
}

static void step_aside(void)
{
    if (scratch && __atomic_exchange_n(&scratch->status, STATUS_DISPLACED, __ATOMIC_ACQ_REL) != STATUS_DISPLACED)
        unsubscribe(subscriber);
}

static bool skipped(const char *name)
{
    for (const char *word = getenv("LEAKCOV_SKIP"); word && *word; word += *word == ',') {
        size_t length = strcspn(word, ",");
        if (!strncmp(word, name, length) && (!name[length] || name[length] == '_'))
            return true;
        word += length;
    }
    return false;
}

/* Two copies of CUPTI in one process do not work, so the program's own comes first. */
static void *load_cupti(void)
{
    void *library = NULL;
    for (int major = 12; !library && major <= CUDA_VERSION / 1000 + 1; major++) {
        char name[32];
        snprintf(name, sizeof name, "libcupti.so.%d", major);
        library = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
    }
    const char *path = getenv("LEAKCOV_CUPTI");
    return library || !path ? library : dlopen(path, RTLD_LAZY);
}

static enum status attach(void)
{
    void *library = load_cupti();
    if (!library)
        return STATUS_NO_CUPTI;
    __typeof__(cuptiSubscribe) *subscribe = dlsym(library, "cuptiSubscribe");
    __typeof__(cuptiEnableCallback) *enable = dlsym(library, "cuptiEnableCallback");
    unsubscribe = dlsym(library, "cuptiUnsubscribe");
    if (!subscribe || !enable || !unsubscribe)
        return STATUS_NO_CUPTI;
    if ((scratch->error = subscribe(&subscriber, on_callback, NULL)))
        return STATUS_REFUSED;
    /* A CUPTI older than the probe's headers rejects the newest calls. It must take the basic ones. */
    for (const struct hook *hook = HOOKS; hook < HOOKS + HOOK_COUNT; hook++) {
        if (skipped(hook->name))
            continue;
        hook_by_id[hook->id] = hook;
        CUptiResult result = enable(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, hook->id);
        if (result && hook->policy == BATCHED)
            scratch->error = result;
    }
    static const CUpti_CallbackId RESOURCES[] = {CUPTI_CBID_RESOURCE_CONTEXT_CREATED,
                                                 CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING};
    for (size_t i = 0; i < COUNT_OF(RESOURCES) && !scratch->error; i++)
        scratch->error = enable(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, RESOURCES[i]);
    if (!scratch->error)
        return STATUS_ATTACHED;
    unsubscribe(subscriber);
    return STATUS_REFUSED;
}

__attribute__((visibility("default"))) int InitializeInjection(void)
{
    const char *folder = getenv("LEAKCOV_SCRATCH");
    if (!folder || !track_open(folder))
        return 1;
    scratch->frozen = getenv("LEAKCOV_IDLE") != NULL;
    driver_start();
    nvml_start();
    STORE(scratch->status, attach());
    if (scratch->status == STATUS_ATTACHED) {
        yield_to_subscribers(step_aside);
        atexit(at_exit);
    }
    return 1;
}
