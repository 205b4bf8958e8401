/* All sites are sampled at the same moments, so their levels add up. None is visited for that: a site
 * writes down the moments that have passed when it next changes, since until then it held the same. */
#include "levels.h"

static void halve(struct site *site)
{
    int64_t *levels = scratch_at(site->levels);
    site->level_count /= 2;
    for (int64_t i = 0; site->levels && i < site->level_count; i++)
        levels[i] = levels[2 * i + 1];
    site->level_shift++;
}

void levels_catch_up(struct site *site, int64_t ns)
{
    int64_t ticks = ns >> LEVEL_TICK_BITS;
    if (ticks >> site->level_shift <= site->level_count)
        return;
    while (ticks >> site->level_shift > MAX_LEVELS)
        halve(site);
    if (site->held.bytes && !site->levels)
        site->levels = scratch_position(scratch_add(CHUNK_UNREAD, MAX_LEVELS * sizeof(int64_t)));
    int64_t passed = ticks >> site->level_shift, *levels = scratch_at(site->levels);
    for (int64_t i = site->level_count; site->levels && i < passed; i++)
        levels[i] = site->held.bytes;
    site->level_count = passed;
}
