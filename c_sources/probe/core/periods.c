#include "periods.h"

#include <string.h>

enum { GROWTH_FACTOR = 8 };

static void add(struct tally *tally, int64_t count, int64_t bytes)
{
    tally->count += count;
    tally->bytes += bytes;
}

static struct period *period_of(const struct account *account, int64_t step)
{
    return (struct period *)scratch_at(account->periods) + (step >> account->shift);
}

static void halve(struct account *account)
{
    struct period *periods = period_of(account, 0);
    for (int i = 0; i < MAX_PERIODS / 2; i++) {
        struct period both = periods[2 * i], second = periods[2 * i + 1];
        if (second.low.count < both.low.count)
            both.low = second.low;
        if (second.high > both.high)
            both.high = second.high;
        add(&both.kept, second.kept.count, second.kept.bytes);
        periods[i] = both;
    }
    account->shift++;
}

RARE static bool make_room(struct account *account)
{
    int64_t used = account->steps >> account->shift;
    if (used == MAX_PERIODS)
        halve(account);
    if (used < account->period_room || used == MAX_PERIODS)
        return true;
    int64_t room = used ? used * GROWTH_FACTOR : 1;
    struct period *periods = scratch_add(CHUNK_UNREAD, (size_t)room * sizeof *periods);
    if (!periods)
        return false;
    memcpy(periods, period_of(account, 0), (size_t)used * sizeof *periods);
    STORE(account->periods, scratch_position(periods));
    account->period_room = room;
    return true;
}

static bool begin_step(struct account *account, struct moment now)
{
    bool opens_period = (account->steps & ((1LL << account->shift) - 1)) == 0;
    if (opens_period) {
        if (!make_room(account))
            return false;
        *period_of(account, account->steps) = (struct period){.began = now, .low = account->live};
    }
    account->last_step = now;
    STORE(account->steps, account->steps + 1);
    return true;
}

static bool is_new_step(const struct account *account, struct moment now)
{
    struct moment last = account->last_step;
    bool worked = now.launches != last.launches || now.copies != last.copies || now.waits != last.waits;
    return !account->steps || worked || now.ns - last.ns >= PAUSE_NS;
}

/* What was released before a birth was released while the account was still in use. */
static void forget_releases(struct account *account)
{
    for (int64_t i = account->let_go_from; i < account->let_go_to; i++)
        period_of(account, 0)[i].let_go = (struct tally){0};
    account->let_go_from = account->let_go_to = 0;
    if (account->longest_let_go > account->longest_life)
        account->longest_life = account->longest_let_go;
    account->longest_let_go = account->read = account->burst = account->largest_burst = 0;
}

bool periods_born(struct account *account, struct entry *entry, struct moment now)
{
    forget_releases(account);
    if (is_new_step(account, now) && !begin_step(account, now))
        return false;
    entry->step = account->steps - 1;
    struct period *period = period_of(account, entry->step);
    if (account->live.count < period->low.count)
        period->low = account->live;
    add(&account->live, 1, entry->bytes);
    add(&period->kept, 1, entry->bytes);
    if (account->live.count > period->high)
        period->high = account->live.count;
    return true;
}

void periods_resized(struct account *account, const struct entry *entry, int64_t change)
{
    account->live.bytes += change;
    period_of(account, entry->step)->kept.bytes += change;
}

static void extend_burst(struct account *account, struct moment now)
{
    int64_t work = now.launches + now.copies;
    account->burst = work == account->burst_work ? account->burst + 1 : 1;
    account->burst_work = work;
    if (account->burst >= account->largest_burst) {
        account->largest_burst = account->burst;
        account->largest_burst_at = (struct moment){0, now.launches, now.copies, now.waits};
    }
}

void periods_released(struct account *account, const struct entry *entry, struct moment now)
{
    struct period *period = period_of(account, entry->step);
    add(&account->live, -1, -entry->bytes);
    add(&period->kept, -1, -entry->bytes);
    add(&period->let_go, 1, entry->bytes);

    int64_t index = entry->step >> account->shift;
    if (!account->let_go_to || index < account->let_go_from)
        account->let_go_from = index;
    if (index >= account->let_go_to)
        account->let_go_to = index + 1;
    if (account->steps - entry->step > account->longest_let_go)
        account->longest_let_go = account->steps - entry->step;
    extend_burst(account, now);
}
