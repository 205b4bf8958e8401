/* Carries each birth, resizing and release to the ledger, the account's history, and the peak. */
#include "history.h"
#include "ledger.h"
#include "levels.h"
#include "scopes.h"
#include "spin.h"
#include "uses.h"

/* A pool's parts lie in blocks that the process has counted already, so each pool has a peak of its own. */
struct level {
    int64_t *held, *peak, *serial, *peak_ns, *peak_births;
};

static struct level level_of(const struct account *account)
{
    struct pool *pool = account->pool ? scratch_at(account->pool) : NULL;
#define LEVEL_IN(record) \
    (struct level){&record->held_bytes, &record->peak_bytes, &record->peak_serial, &record->peak_ns, &record->peak_births}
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

/* A new peak only raises a serial number. An account that has not changed since then still holds
 * its share of that peak, and copies it aside when it next does change. */
static void hold(struct account *account, const struct entry *entry, int64_t count, int64_t bytes, int64_t ns)
{
    if (!(entry->traits & IN_PEAK))
        return;
    struct level level = level_of(account);
    int64_t serial = LOAD(*level.serial);
    if (account->peak_serial != serial) {
        account->at_peak = account->held;
        account->peak_serial = serial;
    }
    levels_catch_up(account, ns);
    account->held.count += count;
    account->held.bytes += bytes;
    if (!bytes)
        return;
    if (raise_peak(level.peak, ADD(*level.held, bytes))) {
        ADD(*level.serial, 1);
        STORE(*level.peak_ns, scratch->started_ns + ns);
        STORE(*level.peak_births, LOAD(scratch->births));
    }
    if (!account->pool && account->device >= 0 && account->device < MAX_DEVICES) {
        struct device_level *device = &scratch->devices[account->device];
        raise_peak(&device->peak_bytes, ADD(device->held_bytes, bytes));
    }
}

static void note_if_idle_since_peak(struct account *account, const struct entry *entry)
{
    struct level level = level_of(account);
    int64_t peak = LOAD(*level.peak_births), serial = LOAD(*level.serial);
    bool is_block = (entry->traits & (IN_PEAK | PRICED | UNLISTED)) == IN_PEAK;
    if (!is_block || entry->used == USE_UNKNOWN || entry->used >= peak || LOAD(scratch->unseen_use) >= peak)
        return;
    account->idle_bytes = entry->bytes + (account->idle_serial == serial ? account->idle_bytes : 0);
    account->idle_serial = serial;
}

/* A released entry goes back to its own account. So what an account held when it last allocated is still in the
 * file, however the process ends. */
static struct entry **spares_of(struct account *account, uint8_t traits)
{
    return traits & UNLISTED ? &account->spare_unlisted : &account->spare;
}

RARE static struct entry *new_entry(void)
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

struct entry *track_made(struct account *account, struct kind kind, struct entry fields)
{
    if (!account)
        return NULL;
    fields.account = (uint32_t)scratch_position(account);
    fields.keys = kind.keys;
    fields.traits = kind.traits;
    fields.references = 1;
    fields.used = USE_UNKNOWN;
    scopes_stamp(account, &fields);
    scopes_hold(&fields, fields.bytes);
    struct moment now = rough_moment();

    spin_lock(&account->lock);
    if (!(kind.traits & UNLISTED)) {
        scopes_note_range(account, &fields);
        history_born(account, &fields, now);
    }
    hold(account, &fields, 1, fields.bytes, now.ns);
    struct entry **spares = spares_of(account, kind.traits), *entry = *spares ?: new_entry();
    if (entry) {
        *spares = entry->next;
        *entry = fields;
        STORE(entry->state, LIVE);
    }
    spin_unlock(&account->lock);
    return entry && ledger_add(entry) ? entry : NULL;
}

void track_resize(struct entry *entry, int64_t change)
{
    struct account *account = track_account_of(entry);
    struct moment now = rough_moment();
    int64_t outdated = 0;
    spin_lock(&account->lock);
    if (entry->traits & OUTLIVES && !(entry->traits & IN_PEAK)) {
        outdated = entry->bytes;
        entry->traits |= IN_PEAK;
        hold(account, entry, 1, 0, now.ns);
    }
    entry->bytes += change - outdated;
    scopes_hold(entry, change - outdated);
    if (!(entry->traits & UNLISTED))
        history_resized(account, change - outdated, now);
    hold(account, entry, 0, change, now.ns);
    spin_unlock(&account->lock);
}

void track_released(struct entry *entry)
{
    struct account *account = track_account_of(entry);
    uses_end(entry);
    ledger_forget(entry);
    scopes_hold(entry, -entry->bytes);
    bool is_late = scopes_outlived(entry);
    int64_t now = rough_moment().ns;

    spin_lock(&account->lock);
    if (!(entry->traits & UNLISTED))
        history_released(account, entry);
    note_if_idle_since_peak(account, entry);
    hold(account, entry, -1, -entry->bytes, now);
    STORE(entry->state, is_late ? RELEASED_LATE : RELEASED);
    if (!is_late) {
        struct entry **spares = spares_of(account, entry->traits);
        entry->next = *spares;
        *spares = entry;
    }
    spin_unlock(&account->lock);
}

static bool ends_with_context(struct entry *entry)
{
    struct account *account = track_account_of(entry);
    spin_lock(&account->lock);
    hold(account, entry, -1, -entry->bytes, rough_moment().ns);
    scopes_hold(entry, -entry->bytes);
    entry->traits &= (uint8_t)~IN_PEAK;
    scopes_hold(entry, entry->bytes); /* it was never released, but is no longer on the device */
    bool ends = !(entry->traits & OUTLIVES);
    spin_unlock(&account->lock);
    if (ends)
        uses_end(entry);
    return ends;
}

int64_t track_tear_down(uint64_t context)
{
    return ledger_tear_down(context, ends_with_context);
}
