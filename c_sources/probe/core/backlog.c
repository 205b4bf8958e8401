/* Between two tensors, a framework pushes the probe's code and tables out of the CPU's caches. So a tensor costs far
 * less if it is only written down, and booked later with many others.
 *
 * The backlog is in the scratch file. harness/observe/backlog.py books what is still there when a process dies. */
#include "backlog.h"

#include <string.h>

#include "booking.h"
#include "ledger.h"
#include "python.h"
#include "scopes.h"
#include "spin.h"

enum {
    REGULAR_BIRTHS = 16, /* an account's first births do not wait: that is when a test runner is noticed */
    LONGEST_WAIT_NS = 100000000, /* the chart of a killed process lacks what was waiting */
    SETS = 256, WAYS = 4,
};

/* The accounts whose births may wait, by the hash of their stack. A set is one cache line, and forgets its oldest. */
static _Alignas(64) struct regular {
    uint64_t hash;
    int64_t account;
} regulars[SETS][WAYS];

static struct backlog *backlog;
static int64_t lock;

static void doubt(int64_t pool)
{
    STORE(((struct pool *)scratch_at(pool))->doubt, DOUBT_EVENTS);
}

static void book_waiting_birth(const struct event *event)
{
    const struct account *account = scratch_at(event->owner);
    struct entry fields = {
        .key = event->key, .bytes = event->bytes, .account = event->owner,
        .references = 1, .keys = KEYS_TENSORS, .traits = (uint8_t)account->traits,
    };
    bool missed_its_release = ledger_find(KEYS_TENSORS, event->key);
    if (missed_its_release)
        doubt(account->pool);
    else
        book_birth(&fields, event->at);
}

static void book(const struct event *event)
{
    struct entry *entry;
    if (event->type == EVENT_BIRTH) {
        book_waiting_birth(event);
    } else if (event->type == EVENT_READ) {
        if ((entry = ledger_find(KEYS_TENSORS, event->key)))
            book_read(entry);
    } else if ((entry = ledger_take(KEYS_TENSORS, event->key))) {
        book_release(entry, event->at);
    } else {
        doubt(event->owner);
    }
}

/* From here to `admit_if_regular`, the caller holds the lock. */
__attribute__((noinline)) static void book_all(void)
{
    for (int64_t i = 0; i < backlog->count; i++) {
        book(&backlog->events[i]);
        STORE(backlog->booked, i + 1);
    }
    STORE(backlog->count, 0);
    STORE(backlog->booked, 0);
}

static void append(enum event_type type, int64_t owner, uint64_t key, int64_t bytes)
{
    struct moment now = rough_moment();
    bool can_wait = backlog->count < MAX_BACKLOG && now.ns - backlog->events[0].at.ns <= LONGEST_WAIT_NS;
    if (!USUALLY(can_wait))
        book_all();
    struct event *event = &backlog->events[backlog->count];
    *event = (struct event){now, key, bytes, (uint32_t)owner, type};
    __builtin_prefetch(event + 2, 1); /* or else the framework's next lock waits for that line */
    STORE(backlog->count, backlog->count + 1);
}

static bool open_backlog(void)
{
    if (!backlog)
        STORE(backlog, scratch_add(CHUNK_BACKLOG, sizeof *backlog));
    return backlog;
}

/* The account's position, or 0. */
static int64_t known_regular(uint64_t hash)
{
    const struct regular *set = regulars[hash % SETS];
    for (int way = 0; way < WAYS; way++)
        if (set[way].hash == hash)
            return set[way].account;
    return 0;
}

/* The same. It lets go of the lock for a while, since opening an account may wait for the loader. */
RARE static int64_t admit_if_regular(struct pool *pool, const struct use *use, uint64_t hash)
{
    spin_unlock(&lock);
    struct account *account = track_pool_account(pool, use);
    spin_lock(&lock);
    if (!account || LOAD(account->made) < REGULAR_BIRTHS || !open_backlog())
        return 0;
    struct regular *set = regulars[hash % SETS];
    memmove(set + 1, set, (WAYS - 1) * sizeof *set);
    set[0] = (struct regular){hash, scratch_position(account)};
    return set[0].account;
}

bool track_defer_birth(struct pool *pool, const struct use *use, uint64_t key, int64_t bytes)
{
    if (scopes_may_stamp())
        return false;
    struct python_stack python = python_capture();
    python_release(python);
    if (!python.hash)
        return false;
    uint64_t hash = mix(mix(python.hash, (uintptr_t)pool), (uintptr_t)use->api);
    spin_lock(&lock);
    int64_t account = known_regular(hash) ?: admit_if_regular(pool, use, hash);
    if (account)
        append(EVENT_BIRTH, account, key, bytes);
    spin_unlock(&lock);
    return account;
}

static bool anything_waits(void)
{
    struct backlog *opened = LOAD(backlog);
    return opened && LOAD(opened->count);
}

/* Only a birth begins a backlog. Other events join it to stay in order. */
static bool join(enum event_type type, int64_t owner, uint64_t key)
{
    if (!anything_waits())
        return false;
    spin_lock(&lock);
    append(type, owner, key, 0);
    spin_unlock(&lock);
    return true;
}

bool track_defer_release(struct pool *pool, uint64_t key)
{
    return join(EVENT_RELEASE, scratch_position(pool), key);
}

bool backlog_defer_read(int keys, uint64_t key)
{
    return keys == KEYS_TENSORS && join(EVENT_READ, 0, key);
}

void backlog_settle(int keys)
{
    if (keys != KEYS_TENSORS || !anything_waits())
        return;
    spin_lock(&lock);
    book_all();
    spin_unlock(&lock);
}
