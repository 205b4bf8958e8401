#include "metering.h"

#include <pthread.h>
#include <string.h>

#include "causes.h"
#include "charges.h"
#include "decode.h"
#include "meters.h"

enum {
    SETS = 1 << 12,
    WAYS = 8,
    CHECKPOINTS = 64,
    MIN_INTERVAL_NS = 2000000,
    THRIFT = 200, /* batch readings, and checkpoints, each take at most one part in this many of the run */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Alignas(64) uint64_t seen[SETS][WAYS];
static uint64_t generation;
static int64_t next_batch_ns, next_reading_ns, checkpoints;
static int64_t reading_ns;     /* spent in all readings so far */
static int64_t last_stillness; /* at the last reading; -1 if memory was moving during it */

/* Call with the lock held. Says whether the live table stood still from the last reading to this one. */
static struct change take_reading(bool thorough, bool *undisturbed)
{
    int64_t before = last_stillness, began = quiescence_stillness();
    int64_t began_ns = now_ns();
    struct change change = meters_read(thorough || before != began || began < 0);
    ADD(reading_ns, now_ns() - began_ns);
    last_stillness = !change.unsettled && began == quiescence_stillness() ? began : -1;
    if (undisturbed)
        *undisturbed = before >= 0 && before == last_stillness;
    return change;
}

void metering_forget_objects(struct call *call)
{
    dropped(call);
    ADD(generation, 1);
}

void metering_checkpoint(struct call *call)
{
    call->fresh = LOAD(checkpoints) < CHECKPOINTS && ADD(checkpoints, 1);
}

/* Each set forgets its oldest key. Keys that kept pushing each other out would have every launch metered. */
static bool first_time(const struct call *call)
{
    uint64_t key = mix(mix(LOAD(generation), call->context), (uintptr_t)call->hook);
    key = mix(mix(key, ARGUMENT(call, uint64_t, a)), 0);
    uint64_t *set = seen[key % SETS];
    for (int way = 0; way < WAYS; way++)
        if (LOAD(set[way]) == key)
            return false;
    for (int way = WAYS - 1; way > 0; way--)
        STORE(set[way], LOAD(set[way - 1]));
    STORE(set[0], key);
    return true;
}

/* On a busy GPU one reading takes tens of milliseconds. Once the meter has had its share, only the first few handles
 * of each site are priced, and the judge takes the others to be like them. */
static bool is_spared(struct call *call)
{
    static const int64_t FREE_NS = 4000000000;
    enum { PARTS_OF_RUN = 20 };
    if (LOAD(reading_ns) < FREE_NS + (rough_ns() - scratch->started_ns) / PARTS_OF_RUN)
        return false;
    if (call->hook->kind == KIND_NONE || strstr(call->hook->cause, "context"))
        return false;
    bool makes_handle = !call->hook->before;
    struct site *site = call_site(call);
    return site && (!makes_handle || LOAD(site->allocated) >= FRESH_CALLS);
}

void metering_decide(struct call *call)
{
    enum policy policy = call->hook->policy;
    bool is_metered_once = policy == FIRST || policy == LAUNCH;
    call->repeats = is_metered_once && !first_time(call);
    call->metered = (policy == AROUND || is_metered_once) && !call->repeats && !scratch->unmetered;
    call->spared = call->metered && is_spared(call);
    call->metered &= !call->spared;
}

/* The first few handles of each site are worth holding other threads up for. */
static enum manner manner_of(struct call *call)
{
    if (!strcmp(call->hook->cause, "context"))
        return INSISTS_AT_LENGTH;
    bool makes_handle = call->hook->kind != KIND_NONE && !call->hook->before;
    struct site *site = makes_handle ? call_site(call) : call->payer ? track_site_of(call->payer) : NULL;
    return site && LOAD(site->allocated) <= FRESH_CALLS ? INSISTS : YIELDS;
}

static void read_before(struct call *call)
{
    call->turn = quiescence_begin_metered(manner_of(call));
    charges_prepare(call);
    pthread_mutex_lock(&lock);
    /* If it ends the device's last context, this is the last reading. */
    bool may_end_context = call->turn.manner == INSISTS_AT_LENGTH;
    if (may_end_context || !call->turn.overlaps || last_stillness < 0 || last_stillness != quiescence_stillness())
        take_reading(may_end_context, NULL);
    if (may_end_context && scratch->readings)
        track_checkpoint(NULL);
    pthread_mutex_unlock(&lock);
}

void metering_before(struct call *call)
{
    if (call->hook->policy == BATCHED)
        quiescence_begin_move();
    if (call->metered)
        read_before(call);
}

static void capture(struct call *call)
{
    pthread_mutex_lock(&lock);
    bool still;
    /* On a shared GPU, a neighbour's free can hide this call's change from the device-wide meter. */
    struct change change = take_reading(scratch->shared, &still);
    bool alone = quiescence_end_metered(call->turn);
    struct charge charge = {.exact = still && alone,
                            .threads = call->stack_before >= 0 ? meters_resident_threads() : 0};
    for (int m = 0; m < METERS; m++)
        charge.charged[m] = still && !scratch->failed[m] ? change.bytes[m] - change.reserved : 0;
    bool by_device = scratch->failed[METER_PROCESS] && !scratch->shared;
    charge.bytes = charge.charged[by_device ? METER_DEVICE : METER_PROCESS];
    causes_add(call->hook->cause, charge.charged, call->recycled);
    if (charge.charged[METER_DEVICE] || charge.charged[METER_PROCESS] || call->began_metering)
        track_checkpoint(call->site);
    pthread_mutex_unlock(&lock);
    charges_post(call, &charge);
}

static int64_t longer(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static int64_t shorter(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

/* A sample also empties the program's caches, which its own time does not show. So once there are enough for a
 * trend, they come more rarely. Call with the lock held. */
static int64_t thrifty_rest(int64_t checkpoint_ns, int64_t with_reading_ns)
{
    enum { EAGER_SAMPLES = 128, LATER_THRIFT = 2000 };
    static int64_t samples;
    return ++samples <= EAGER_SAMPLES ? checkpoint_ns * THRIFT : with_reading_ns * LATER_THRIFT;
}

/* On a busy machine a sample may lose the CPU halfway, and seem very slow. That must not leave a hole in the trend. */
static int64_t longest_rest(int64_t now)
{
    enum { PARTS_OF_RUN = 32 };
    return (now - scratch->started_ns) / PARTS_OF_RUN;
}

/* Under a framework, a call's stack costs more than all the rest of a checkpoint. The judge wants only the most
 * common one, so after a slow stack a few checkpoints go without. */
static struct site *sample_site(struct call *call)
{
    enum { SLOW_NS = 100000, GO_WITHOUT = 6 };
    static __thread int left_without;
    if (left_without > 0) {
        left_without--;
        return call->site;
    }
    int64_t began = now_ns();
    struct site *site = call_site(call);
    left_without = now_ns() - began > SLOW_NS ? GO_WITHOUT : 0;
    return site;
}

/* Host memory is sampled on its own schedule, so that a slow meter cannot starve the timeline. */
static void read_batch(struct call *call, bool urgent)
{
    struct site *running = urgent ? call->site : sample_site(call);
    if (urgent ? pthread_mutex_lock(&lock) : pthread_mutex_trylock(&lock))
        return;
    int64_t began = now_ns();
    if (!quiescence_any_metered() && (urgent || began >= next_reading_ns)) {
        take_reading(false, NULL);
        int64_t ended = now_ns();
        next_reading_ns = ended + (ended - began) * THRIFT;
    }
    int64_t sampling = now_ns();
    int64_t wait = scratch->readings ? track_checkpoint(running) : 0;
    int64_t done = now_ns();
    int64_t rest = urgent ? (done - sampling) * THRIFT : thrifty_rest(done - sampling, done - began);
    STORE(next_batch_ns, done + longer(longer(wait, MIN_INTERVAL_NS), shorter(rest, longest_rest(done))));
    pthread_mutex_unlock(&lock);
}

void metering_after(struct call *call)
{
    enum policy policy = call->hook->policy;
    if (policy == BATCHED)
        quiescence_end_move();
    if (policy == LAUNCH)
        ADD(scratch->launches, 1);
    if (policy == COPY || policy == BLOCKING_COPY)
        ADD(scratch->copies, 1);
    if (policy == WAIT || policy == BLOCKING_COPY)
        ADD(scratch->waits, 1);
    if (call->metered)
        capture(call);
    if (call->spared)
        charges_post(call, &(struct charge){.exact = false});
    if (policy == QUIET || scratch->unmetered)
        return;
    if (!call->metered && (call->fresh || LOAD(scratch->exiting)))
        read_batch(call, true);
    else if (rough_ns() >= LOAD(next_batch_ns) || track_work_needs_checkpoint())
        read_batch(call, false);
}

bool metering_knows(handle_t context)
{
    pthread_mutex_lock(&lock);
    bool known = meters_know(context);
    pthread_mutex_unlock(&lock);
    return known;
}

void metering_context_created(struct call *call, handle_t context)
{
    pthread_mutex_lock(&lock);
    if (!meters_know(context) && meters_context_created(context) && call && call->metered)
        call->began_metering = true;
    pthread_mutex_unlock(&lock);
}

void metering_context_ended(handle_t context)
{
    pthread_mutex_lock(&lock);
    bool known = meters_know(context);
    int64_t bytes = known ? track_tear_down(context) : 0;
    if (known && !meters_context_destroyed(context))
        scratch->torn_down += bytes;
    ADD(generation, 1);
    pthread_mutex_unlock(&lock);
}

/* Destructors may still free memory after this; from here on each such call is metered. */
void metering_exit(void)
{
    pthread_mutex_lock(&lock);
    int64_t readings = scratch->readings;
    take_reading(true, NULL);
    if (scratch->readings != readings)
        track_checkpoint(NULL);
    track_exit();
    STORE(scratch->exiting, 1);
    pthread_mutex_unlock(&lock);
}
