#include "charges.h"

#include <string.h>

#include "../../core/spin.h"
#include "decode.h"
#include "driver.h"
#include "meters.h"

enum { DEFAULT_HEAP = 8 << 20 };

/* -1 if it cannot be read: zero is a real stack limit. */
static int64_t limit(int which)
{
    size_t value;
    int mode = CAPTURE_RELAXED;
    driver_swap_capture_mode(&mode);
    bool known = DRIVER(cuCtxGetLimit, &value, which);
    driver_swap_capture_mode(&mode);
    return known ? (int64_t)value : -1;
}

void charges_prepare(struct call *call)
{
    const char *cause = call->hook->cause;
    bool sizes_local_memory = !strcmp(cause, "launch") || !strcmp(cause, "limit") || !strcmp(cause, "graph");
    call->stack_before = sizes_local_memory ? limit(LIMIT_STACK) : -1;
}

/* What belongs to the context and to no handle still counts towards the peak, until the context ends. */
static void reserve(struct call *call, int64_t bytes)
{
    struct entry fields = {.key = mix((uintptr_t)call->site, call->context), .context = call->context};
    struct entry *entry = track_find(KINDS[KIND_RESERVE], fields.key);
    if (entry || (entry = track_allocated(call->site, KINDS[KIND_RESERVE], fields)))
        track_resize(entry, bytes);
}

static void price(struct call *call, int64_t bytes)
{
    struct site *site = track_site_of(call->payer);
    spin_lock(&site->lock);
    if (call->payer->traits & OUTLIVES)
        STORE(call->payer->context, call->context);
    spin_unlock(&site->lock);
    track_resize(call->payer, bytes);
}

static void mark_unpriced(struct entry *handle)
{
    struct site *site = track_site_of(handle);
    spin_lock(&site->lock);
    handle->traits |= PRICE_UNKNOWN;
    spin_unlock(&site->lock);
}

void charges_post(struct call *call, const struct charge *charge)
{
    bool moved = charge->charged[METER_DEVICE] || charge->charged[METER_PROCESS];
    if (!moved && charge->exact)
        return;
    const struct hook *hook = call->hook;
    if (moved && !call->site && !strcmp(hook->cause, "launch")) {
        const char *kernel = kernel_name(ARGUMENT(call, handle_t, a));
        struct request launch = {hook->name, hook->cause, kernel, KINDS[KIND_NONE], meters_device_of(call->context)};
        call->site = track_site(NULL, &launch);
    }
    struct site *site = call_site(call);
    if (!site)
        return;
    int64_t stack = charge->threads ? limit(LIMIT_STACK) : -1;
    int64_t heap = charge->threads ? limit(LIMIT_HEAP) : -1;
    bool has_limits = stack >= 0 && heap >= 0;
    int64_t local = has_limits ? (stack - call->stack_before) * charge->threads : 0;

    spin_lock(&site->lock);
    for (int m = 0; m < METERS; m++)
        site->charged[m] += charge->charged[m];
    site->disturbed += !charge->exact;
    site->local_bytes += local;
    if (has_limits) {
        site->stack_bytes = stack;
        site->heap_bytes = heap;
    }
    spin_unlock(&site->lock);

    bool took_heap = heap > DEFAULT_HEAP && charge->bytes - local >= heap - DEFAULT_HEAP;
    int64_t for_handle = charge->exact && call->payer && !took_heap ? charge->bytes - local : 0;
    if (for_handle > 0)
        price(call, for_handle);
    if (call->payer && !charge->exact)
        mark_unpriced(call->payer);
    int64_t for_context = !charge->exact ? local : charge->bytes - (for_handle > 0 ? for_handle : 0);
    if (for_context && (local || took_heap))
        reserve(call, for_context);
}
