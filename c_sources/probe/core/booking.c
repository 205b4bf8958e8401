#include "booking.h"

#include "accounts.h"
#include "ledger.h"
#include "levels.h"
#include "periods.h"
#include "scopes.h"

/* A pool's parts lie in blocks that the process has counted already, so each pool has a peak of its own. */
struct level {
    int64_t *held, *peak, *serial, *peak_ns;
};

static struct level level_of(const struct account *account)
{
    struct pool *pool = account->pool ? scratch_at(account->pool) : NULL;
    return pool ? (struct level){&pool->held_bytes, &pool->peak_bytes, &pool->peak_serial, &pool->peak_ns}
                : (struct level){&scratch->held_bytes, &scratch->peak_bytes, &scratch->peak_serial, &scratch->peak_ns};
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
    int64_t total = bytes ? ADD(*level.held, bytes) : 0, peak = LOAD(*level.peak);
    while (total > peak) {
        if (__atomic_compare_exchange_n(level.peak, &peak, total, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) {
            ADD(*level.serial, 1);
            STORE(*level.peak_ns, scratch->started_ns + ns);
            break;
        }
    }
}

static bool count_birth(struct account *account, struct entry *entry, struct moment at)
{
    if (!periods_born(account, entry, at))
        return false;
    scopes_note_range(account, entry);
    if (!account->made || entry->bytes < account->smallest)
        account->smallest = entry->bytes;
    if (entry->bytes > account->largest)
        account->largest = entry->bytes;
    STORE(account->made, account->made + 1);
    return true;
}

struct entry *book_birth(struct entry *fields, struct moment at)
{
    struct account *account = track_account_of(fields);
    scopes_hold(fields, fields->bytes);
    track_lock(account);
    bool counted = fields->traits & UNLISTED || count_birth(account, fields, at);
    hold(account, fields, 1, fields->bytes, at.ns);
    track_unlock(account);
    return counted ? ledger_add(fields) : NULL;
}

void track_resize(struct entry *entry, int64_t change)
{
    struct account *account = track_account_of(entry);
    int64_t now = rough_moment().ns, outdated = 0;
    track_lock(account);
    if (entry->traits & OUTLIVES && !(entry->traits & IN_PEAK)) {
        outdated = entry->bytes;
        entry->traits |= IN_PEAK;
        hold(account, entry, 1, 0, now);
    }
    entry->bytes += change - outdated;
    scopes_hold(entry, change - outdated);
    if (!(entry->traits & UNLISTED))
        periods_resized(account, entry, change - outdated);
    hold(account, entry, 0, change, now);
    track_unlock(account);
}

void book_read(struct entry *entry)
{
    struct account *account = track_account_of(entry);
    track_lock(account);
    account->read += entry->read_at != (uint32_t)account->made;
    entry->read_at = (uint32_t)account->made;
    track_unlock(account);
}

static void leave_account(struct entry *entry, struct moment at)
{
    struct account *account = track_account_of(entry);
    track_lock(account);
    if (!(entry->traits & UNLISTED)) {
        periods_released(account, entry, at);
        STORE(account->freed, account->freed + 1);
    }
    hold(account, entry, -1, -entry->bytes, at.ns);
    track_unlock(account);
}

void book_release(struct entry *entry, struct moment at)
{
    leave_account(entry, at);
    scopes_hold(entry, -entry->bytes);
    ledger_remove(entry, scopes_outlived(entry));
}

/* If its birth made the peak, its share of that goes with it. */
void track_label(struct entry *entry, const char *label)
{
    struct account *account = accounts_labelled(track_account_of(entry), label);
    if (!account)
        return;
    struct moment now = rough_moment();
    leave_account(entry, now);
    entry->account = (uint32_t)scratch_position(account);
    track_lock(account);
    count_birth(account, entry, now);
    hold(account, entry, 1, entry->bytes, now.ns);
    track_unlock(account);
    struct level level = level_of(account);
    if (entry->traits & IN_PEAK && LOAD(*level.held) == LOAD(*level.peak))
        ADD(*level.serial, 1);
}

static bool ends_with_context(struct entry *entry)
{
    struct account *account = track_account_of(entry);
    track_lock(account);
    hold(account, entry, -1, -entry->bytes, rough_moment().ns);
    scopes_hold(entry, -entry->bytes);
    entry->traits &= (uint8_t)~IN_PEAK;
    scopes_hold(entry, entry->bytes); /* it was never released, but is no longer on the device */
    bool ends = !(entry->traits & OUTLIVES);
    track_unlock(account);
    return ends;
}

int64_t track_tear_down(uint64_t context)
{
    return ledger_tear_down(context, ends_with_context);
}
