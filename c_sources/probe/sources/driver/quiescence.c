#include "quiescence.h"

#include <sched.h>
#include <time.h>

#include "../../track.h"

static const int64_t MS = 1000000;
static const struct timespec NAP = {.tv_nsec = 50000};
enum {
    THRIFT = 100, /* beyond its first allowance, waiting takes at most one part in this many of the run */
    BRIEF_MS = 20,
    FIRM_MS = 100,
    AT_LENGTH_MS = 10000, /* on a busy GPU, making or destroying a context takes seconds */
    YIELDED_MS = 500,
    WASTED_MS = 1000,
    SPINS = 200,
};

/* Each thread counts its moves in a lane, so that busy threads share no cache line. One addition counts
 * a move both as begun, in the high half, and as under way, in the low half. */
enum { LANES = 16, HALF = 24 };
static struct {
    _Alignas(128) int64_t moves;
} lanes[LANES];
static int lanes_given;
static __thread int64_t *own_moves;

static int64_t metered_serial, metered, insisting, leader;
static int64_t tickets, served, queue_stuck;
static int64_t yielded_ns, wasted_ns;

static const struct patience {
    int64_t *spent_ns, allowance_ms, each_ms;
} PATIENCE[] = {
    [YIELDS] = {&yielded_ns, YIELDED_MS, BRIEF_MS},
    [INSISTS] = {&wasted_ns, WASTED_MS, FIRM_MS},
};

static bool await(bool (*ready)(void), enum manner manner)
{
    if (ready())
        return true;
    const struct patience *patience = &PATIENCE[manner];
    int64_t began = now_ns();
    if (LOAD(*patience->spent_ns) > patience->allowance_ms * MS + (began - scratch->started_ns) / THRIFT)
        return false;
    bool done = false;
    for (int spins = 0; !(done = ready()) && now_ns() - began < patience->each_ms * MS; spins++) {
        if (spins < SPINS)
            sched_yield();
        else
            nanosleep(&NAP, NULL);
    }
    if (manner == YIELDS || !done)
        ADD(*patience->spent_ns, now_ns() - began);
    return done;
}

static bool nobody_insists(void)
{
    return !LOAD(insisting);
}

static bool none_metered(void)
{
    return !LOAD(metered);
}

static bool none_moving(void)
{
    return quiescence_stillness() >= 0;
}

static bool take_lead(void)
{
    return !__atomic_exchange_n(&leader, 1, __ATOMIC_ACQ_REL);
}

/* A device is metered from its first context to its last, so those calls must not overlap at all.
 * The queue is given up for good if it ever stands still for too long. */
static void queue(void)
{
    int64_t ticket = ADD(tickets, 1) - 1, seen = -1, since = 0;
    while (LOAD(served) < ticket && !LOAD(queue_stuck)) {
        if (seen != LOAD(served)) {
            seen = LOAD(served);
            since = now_ns();
        }
        if (now_ns() - since > AT_LENGTH_MS * MS)
            STORE(queue_stuck, 1);
        nanosleep(&NAP, NULL);
    }
}

static void give_way(enum manner manner)
{
    if (manner == YIELDS)
        await(nobody_insists, INSISTS);
    await(none_metered, manner);
}

void quiescence_begin_move(void)
{
    give_way(YIELDS);
    if (!own_moves)
        own_moves = &lanes[ADD(lanes_given, 1) % LANES].moves;
    ADD(*own_moves, (1LL << HALF) + 1);
}

void quiescence_end_move(void)
{
    ADD(*own_moves, -1);
}

int64_t quiescence_stillness(void)
{
    uint64_t sum = 0;
    for (int i = 0; i < LANES; i++)
        sum += (uint64_t)LOAD(lanes[i].moves);
    return sum % (1 << HALF) ? -1 : (int64_t)(sum >> HALF);
}

struct turn quiescence_begin_metered(enum manner manner)
{
    struct turn turn = {.manner = manner};
    if (manner == INSISTS_AT_LENGTH) {
        queue();
        manner = INSISTS;
    }
    if (manner == INSISTS) {
        ADD(insisting, 1);
        turn.leads = await(take_lead, manner);
    }
    give_way(manner);
    turn.overlaps = ADD(metered, 1) > 1;
    turn.serial = ADD(metered_serial, 1);
    await(none_moving, manner);
    return turn;
}

bool quiescence_end_metered(struct turn turn)
{
    bool alone = !turn.overlaps && LOAD(metered_serial) == turn.serial;
    ADD(metered, -1);
    if (turn.leads)
        STORE(leader, 0);
    if (turn.manner >= INSISTS)
        ADD(insisting, -1);
    if (turn.manner == INSISTS_AT_LENGTH)
        ADD(served, 1);
    return alone;
}

bool quiescence_any_metered(void)
{
    return !none_metered();
}
