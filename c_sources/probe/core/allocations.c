/* Carries each allocation, resizing and release to the live table, the site's history, and the peak. */
#include "history.h"
#include "live_table.h"
#include "levels.h"
#include "scopes.h"
#include "spin.h"
#include "uses.h"

/* A pool's parts lie in blocks that the process has counted already, so each pool has a peak of its own. */
struct level {
    int64_t *held, *peak, *serial, *peak_ns, *peak_allocations;
};

static struct level level_of(const struct site *site)
{
    struct pool *pool = site->pool ? scratch_at(site->pool) : NULL;
#define LEVEL_IN(record) \
    (struct level){&record->held_bytes, &record->peak_bytes, &record->peak_serial, &record->peak_ns, &record->peak_allocations}
    return pool ? LEVEL_IN(pool) : LEVEL_IN(scratch);
}

static bool raise_peak(int64_t *peak, int64_t total)
{
    int64_t before = LOAD(*peak);
    while (total > before)
        if (__atomic_compare_exchange_n(peak, &before, total, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
            return true;
    return false;
}

/* A new peak only raises a serial number. A site that has not changed since then still holds
 * its share of that peak, and copies it aside when it next does change. */
static void hold(struct site *site, const struct entry *entry, int64_t count, int64_t bytes, int64_t ns)
{
    if (!(entry->traits & IN_PEAK))
        return;
    struct level level = level_of(site);
    int64_t serial = LOAD(*level.serial);
    if (site->peak_serial != serial) {
        site->at_peak = site->held;
        site->peak_serial = serial;
    }
    levels_catch_up(site, ns);
    site->held.count += count;
    site->held.bytes += bytes;
    if (!bytes)
        return;
    if (raise_peak(level.peak, ADD(*level.held, bytes))) {
        ADD(*level.serial, 1);
        STORE(*level.peak_ns, scratch->started_ns + ns);
        STORE(*level.peak_allocations, LOAD(scratch->allocations));
    }
    if (!site->pool && site->device >= 0 && site->device < MAX_DEVICES) {
        struct device_level *device = &scratch->devices[site->device];
        raise_peak(&device->peak_bytes, ADD(device->held_bytes, bytes));
    }
}

static void note_if_idle_since_peak(struct site *site, const struct entry *entry)
{
    struct level level = level_of(site);
    int64_t peak = LOAD(*level.peak_allocations), serial = LOAD(*level.serial);
    bool is_block = (entry->traits & (IN_PEAK | PRICED | UNLISTED)) == IN_PEAK;
    if (!is_block || entry->used == USE_UNKNOWN || entry->used >= peak || LOAD(scratch->unseen_use) >= peak)
        return;
    site->idle_bytes = entry->bytes + (site->idle_serial == serial ? site->idle_bytes : 0);
    site->idle_serial = serial;
}

/* A released entry goes back to its own site. So what a site held when it last allocated is still in the
 * file, however the process ends. */
static struct entry **spares_of(struct site *site, uint8_t traits)
{
    return traits & UNLISTED ? &site->spare_unlisted : &site->spare;
}

static struct entry *new_entry(void)
{
    enum { SLAB = 64 };
    static int64_t lock;
    static struct entry *next, *end;
    spin_lock(&lock);
    if (next == end && (next = end = scratch_add(CHUNK_ENTRIES, SLAB * sizeof *next)))
        end += SLAB;
    struct entry *entry = next ? next++ : NULL;
    spin_unlock(&lock);
    return entry;
}

struct entry *track_allocated(struct site *site, struct kind kind, struct entry fields)
{
    if (!site)
        return NULL;
    fields.site = (uint32_t)scratch_position(site);
    fields.keys = kind.keys;
    fields.traits = kind.traits;
    fields.references = 1;
    fields.used = USE_UNKNOWN;
    scopes_stamp(site, &fields);
    scopes_hold(&fields, fields.bytes);
    struct moment now = rough_moment();

    spin_lock(&site->lock);
    if (!(kind.traits & UNLISTED)) {
        scopes_note_range(site, &fields);
        history_allocated(site, &fields, now);
    }
    hold(site, &fields, 1, fields.bytes, now.ns);
    struct entry **spares = spares_of(site, kind.traits), *entry = *spares ?: new_entry();
    if (entry) {
        *spares = entry->next;
        *entry = fields;
        STORE(entry->state, LIVE);
    }
    spin_unlock(&site->lock);
    return entry && live_table_add(entry) ? entry : NULL;
}

void track_resize(struct entry *entry, int64_t change)
{
    struct site *site = track_site_of(entry);
    struct moment now = rough_moment();
    int64_t outdated = 0;
    spin_lock(&site->lock);
    if (entry->traits & OUTLIVES && !(entry->traits & IN_PEAK)) {
        outdated = entry->bytes;
        entry->traits |= IN_PEAK;
        hold(site, entry, 1, 0, now.ns);
    }
    entry->bytes += change - outdated;
    scopes_hold(entry, change - outdated);
    if (!(entry->traits & UNLISTED))
        history_resized(site, change - outdated, now);
    hold(site, entry, 0, change, now.ns);
    spin_unlock(&site->lock);
}

void track_freed(struct entry *entry)
{
    struct site *site = track_site_of(entry);
    uses_end(entry);
    live_table_forget(entry);
    scopes_hold(entry, -entry->bytes);
    bool is_late = scopes_outlived(entry);
    int64_t now = rough_moment().ns;

    spin_lock(&site->lock);
    if (!(entry->traits & UNLISTED))
        history_freed(site, entry);
    note_if_idle_since_peak(site, entry);
    hold(site, entry, -1, -entry->bytes, now);
    STORE(entry->state, is_late ? FREED_LATE : FREED);
    if (!is_late) {
        struct entry **spares = spares_of(site, entry->traits);
        entry->next = *spares;
        *spares = entry;
    }
    spin_unlock(&site->lock);
}

static bool ends_with_context(struct entry *entry)
{
    struct site *site = track_site_of(entry);
    spin_lock(&site->lock);
    hold(site, entry, -1, -entry->bytes, rough_moment().ns);
    scopes_hold(entry, -entry->bytes);
    entry->traits &= (uint8_t)~IN_PEAK;
    scopes_hold(entry, entry->bytes); /* it was never released, but is no longer on the device */
    bool ends = !(entry->traits & OUTLIVES);
    spin_unlock(&site->lock);
    if (ends)
        uses_end(entry);
    return ends;
}

int64_t track_tear_down(uint64_t context)
{
    return live_table_tear_down(context, ends_with_context);
}
