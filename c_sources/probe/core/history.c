#include "history.h"

#include "../track.h"
#include "spin.h"

static int64_t larger(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static int64_t work_before(struct moment moment)
{
    return moment.launches ?: -moment.copies;
}

/* The first high needs no array, and most accounts never have a second. */
RARE static void note_high(struct account *account, struct moment now)
{
    if (!account->highs) {
        struct high *first = scratch_add(CHUNK_UNREAD, MAX_HIGHS * sizeof *first);
        if (!first)
            return;
        *first = (struct high){account->first, account->most.bytes};
        STORE(account->rises, 1);
        STORE(account->highs, scratch_position(first));
    }
    struct high *highs = scratch_at(account->highs);
    if (account->rises >> account->high_shift == MAX_HIGHS) {
        for (int i = 0; i < MAX_HIGHS / 2; i++)
            highs[i] = highs[2 * i + 1];
        account->high_shift++;
    }
    highs[account->rises >> account->high_shift] = (struct high){now, account->live.bytes};
    STORE(account->rises, account->rises + 1);
}

static void note_if_highest(struct account *account, struct moment now)
{
    if (account->live.bytes <= account->most.bytes)
        return;
    if (account->most.bytes)
        note_high(account, now);
    account->most.bytes = account->live.bytes;
}

void history_resized(struct account *account, int64_t change, struct moment now)
{
    account->live.bytes += change;
    note_if_highest(account, now);
}

static int64_t calls_before(struct moment moment)
{
    return moment.launches + moment.copies + moment.waits;
}

void history_level(struct account *account, int64_t change, struct moment now)
{
    if (!account->most.bytes)
        account->first = account->last;
    if (calls_before(now) != calls_before(account->last)) {
        note_if_highest(account, account->last);
        account->steps++;
    }
    account->live.bytes += change;
    account->last = now;
}

void history_born(struct account *account, struct entry *entry, struct moment now)
{
    entry->born = now.births = ADD(scratch->births, 1);
    entry->nth = account->made + 1;
    entry->work = work_before(now);

    account->steps += !account->made || entry->work != work_before(account->last);
    account->last = now;
    if (!account->made) {
        account->first = now;
        account->smallest = entry->bytes;
    }
    if (entry->bytes < account->smallest)
        account->smallest = entry->bytes;
    if (entry->bytes > account->largest) {
        account->largest = entry->bytes;
        account->outgrown++;
    }
    account->longest_life = larger(account->longest_life, account->longest_since);
    account->most.count = larger(account->most.count, ++account->live.count);
    history_resized(account, entry->bytes, now);
    STORE(account->made, entry->nth);
}

void history_released(struct account *account, struct entry *entry)
{
    entry->released = account->made;
    account->longest_since = larger(account->longest_since, account->made - entry->nth + 1);
    account->live.count--;
    account->live.bytes -= entry->bytes;
    STORE(account->freed, account->freed + 1);
}

void track_level(struct account *account, int64_t change)
{
    if (!account)
        return;
    struct moment now = rough_moment();
    spin_lock(&account->lock);
    history_level(account, change, now);
    spin_unlock(&account->lock);
}
