/* All accounts are sampled at the same moments, so their levels add up. None is visited for that: an account
 * writes down the moments that have passed when it next changes, since until then it held the same. */
#include "levels.h"

RARE static void halve(struct account *account)
{
    int64_t *levels = scratch_at(account->levels);
    account->level_count /= 2;
    for (int64_t i = 0; account->levels && i < account->level_count; i++)
        levels[i] = levels[2 * i + 1];
    account->level_shift++;
}

void levels_catch_up(struct account *account, int64_t ns)
{
    int64_t ticks = ns >> LEVEL_TICK_BITS;
    if (ticks >> account->level_shift <= account->level_count)
        return;
    while (ticks >> account->level_shift > MAX_LEVELS)
        halve(account);
    if (account->held.bytes && !account->levels)
        account->levels = scratch_position(scratch_add(CHUNK_UNREAD, MAX_LEVELS * sizeof(int64_t)));
    int64_t passed = ticks >> account->level_shift, *levels = scratch_at(account->levels);
    for (int64_t i = account->level_count; account->levels && i < passed; i++)
        levels[i] = account->held.bytes;
    account->level_count = passed;
}
