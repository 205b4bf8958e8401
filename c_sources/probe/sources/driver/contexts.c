/* When contexts begin and end. A primary context does neither by a call of its own: it lives while it is retained. */
#include "decode.h"
#include "driver.h"
#include "metering.h"
#include "meters.h"

static handle_t primaries[MAX_DEVICES];
static int64_t endings;

static void ended(handle_t context)
{
    metering_context_ended(context);
    ADD(endings, 1);
}

/* After a reset, a program may go on with the handle that it already has. */
void contexts_notice(struct call *call)
{
    static __thread struct {
        handle_t context;
        int64_t endings;
    } checked;
    int64_t now = LOAD(endings);
    if (!call->context || (call->context == checked.context && now == checked.endings))
        return;
    int device, active = 0;
    unsigned flags;
    if (!DRIVER(cuCtxGetDevice, &device) || device >= MAX_DEVICES)
        return;
    handle_t primary = LOAD(primaries[device]);
    if (primary && primary != call->context) {
        active = 1; /* this is some other context, which a call of its own has made */
    } else if (DRIVER(cuDevicePrimaryCtxGetState, device, &flags, &active) && active &&
               !metering_knows(call->context)) {
        STORE(primaries[device], call->context);
        metering_context_created(NULL, call->context);
    }
    if (active || !primary) {
        checked.context = call->context;
        checked.endings = now;
    }
}

void created_context(struct call *call)
{
    created_handle(call);
    metering_context_created(call, *ARGUMENT(call, handle_t *, a));
}

void dropped_context(struct call *call)
{
    dropped(call);
    ended(ARGUMENT(call, handle_t, a));
}

void retained_primary(struct call *call)
{
    handle_t context = *ARGUMENT(call, handle_t *, a);
    int device = ARGUMENT(call, int, b);
    if (device < MAX_DEVICES)
        STORE(primaries[device], context);
    metering_context_created(call, context);
}

void reset_primary(struct call *call)
{
    int device = ARGUMENT(call, int, a);
    if (device < MAX_DEVICES)
        ended(LOAD(primaries[device]));
}

void released_primary(struct call *call)
{
    unsigned flags;
    int active = 0;
    if (!DRIVER(cuDevicePrimaryCtxGetState, ARGUMENT(call, int, a), &flags, &active) || !active)
        reset_primary(call);
}
