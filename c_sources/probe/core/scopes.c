#include "scopes.h"

#include "journal.h"
#include "spin.h"

struct scope *track_current_scope(void)
{
    journal_look();
    return journal_follow();
}

/* The first block of any test comes through a new stack, so that is when to look for a journal. */
void scopes_stamp(const struct site *site, struct entry *entry)
{
    if (entry->traits & UNLISTED)
        return;
    entry->scope = (uint32_t)scratch_position(LOAD(site->allocated) ? journal_follow() : track_current_scope());
    entry->range = (uint32_t)scratch_position(range_current());
}

/* A range is written after its parent, so of two positions the larger cannot be the ancestor. */
void scopes_note_range(struct site *site, const struct entry *entry)
{
    int64_t common = site->allocated ? site->range : entry->range, other = entry->range;
    while (common && common != other) {
        int64_t *later = common > other ? &common : &other;
        *later = ((const struct range *)scratch_at(*later))->parent;
    }
    site->range = common;
}

/* An arena's regions and a runtime's mappings lie in blocks that have been counted already. */
static bool counts_in_peak(const struct entry *entry)
{
    bool is_part = track_site_of(entry)->pool && entry->keys != KEYS_TENSORS;
    return entry->traits & IN_PEAK && !(entry->traits & PRICED) && !is_part;
}

/* The peak is taken just before a fall, and not after a rise, so that a new entry can still be disowned. */
static void change(const struct entry *entry, int64_t bytes, bool was_real)
{
    struct scope *scope = scratch_at(entry->scope);
    spin_lock(&scope->lock);
    if (was_real && bytes < 0 && scope->level > scope->peak)
        scope->peak = scope->level;
    STORE(scope->held_bytes, scope->held_bytes + bytes);
    scope->level += counts_in_peak(entry) ? bytes : 0;
    spin_unlock(&scope->lock);
}

void scopes_hold(const struct entry *entry, int64_t bytes)
{
    if (entry->scope)
        change(entry, bytes, true);
}

void track_disown(struct entry *entry)
{
    if (!entry || !entry->scope)
        return;
    change(entry, -entry->bytes, false);
    entry->scope = 0;
}

void track_hand_over(struct entry *entry, int64_t line)
{
    struct scope *fixture = entry ? journal_paused(line) : NULL;
    if (!fixture)
        return;
    scopes_hold(entry, -entry->bytes);
    entry->scope = (uint32_t)scratch_position(fixture);
    scopes_hold(entry, entry->bytes);
    STORE(track_site_of(entry)->handed_over, 1);
}

bool scopes_outlived(const struct entry *entry)
{
    if (!entry->scope)
        return false;
    journal_follow();
    return LOAD(((struct scope *)scratch_at(entry->scope))->closed);
}
