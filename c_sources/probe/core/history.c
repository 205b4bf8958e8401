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

/* The first high needs no array, and most sites never have a second. */
static void note_high(struct site *site, struct moment now)
{
    if (!site->highs) {
        struct high *first = scratch_add(CHUNK_UNREAD, MAX_HIGHS * sizeof *first);
        if (!first)
            return;
        *first = (struct high){site->first, site->most.bytes};
        STORE(site->rises, 1);
        STORE(site->highs, scratch_position(first));
    }
    struct high *highs = scratch_at(site->highs);
    if (site->rises >> site->high_shift == MAX_HIGHS) {
        for (int i = 0; i < MAX_HIGHS / 2; i++)
            highs[i] = highs[2 * i + 1];
        site->high_shift++;
    }
    highs[site->rises >> site->high_shift] = (struct high){now, site->live.bytes};
    STORE(site->rises, site->rises + 1);
}

static void note_if_highest(struct site *site, struct moment now)
{
    if (site->live.bytes <= site->most.bytes)
        return;
    if (site->most.bytes)
        note_high(site, now);
    site->most.bytes = site->live.bytes;
}

void history_resized(struct site *site, int64_t change, struct moment now)
{
    site->live.bytes += change;
    note_if_highest(site, now);
}

static int64_t calls_before(struct moment moment)
{
    return moment.launches + moment.copies + moment.waits;
}

void history_level(struct site *site, int64_t change, struct moment now)
{
    if (!site->most.bytes)
        site->first = site->last;
    if (calls_before(now) != calls_before(site->last)) {
        note_if_highest(site, site->last);
        site->steps++;
    }
    site->live.bytes += change;
    site->last = now;
}

void history_allocated(struct site *site, struct entry *entry, struct moment now)
{
    entry->serial = now.allocations = ADD(scratch->allocations, 1);
    entry->nth = site->allocated + 1;
    entry->work = work_before(now);

    site->steps += !site->allocated || entry->work != work_before(site->last);
    site->last = now;
    if (!site->allocated) {
        site->first = now;
        site->smallest = entry->bytes;
    }
    if (entry->bytes < site->smallest)
        site->smallest = entry->bytes;
    if (entry->bytes > site->largest) {
        site->largest = entry->bytes;
        site->outgrown++;
    }
    site->longest_life = larger(site->longest_life, site->longest_since);
    site->most.count = larger(site->most.count, ++site->live.count);
    history_resized(site, entry->bytes, now);
    STORE(site->allocated, entry->nth);
}

void history_freed(struct site *site, struct entry *entry)
{
    entry->freed = site->allocated;
    site->longest_since = larger(site->longest_since, site->allocated - entry->nth + 1);
    site->live.count--;
    site->live.bytes -= entry->bytes;
    STORE(site->freed, site->freed + 1);
}

void track_level(struct site *site, int64_t change)
{
    if (!site)
        return;
    struct moment now = rough_moment();
    spin_lock(&site->lock);
    history_level(site, change, now);
    spin_unlock(&site->lock);
}
