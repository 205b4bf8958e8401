/* An account's past, in a bounded number of periods: how much it held, and when its survivors were
 * born. The caller holds the account's lock.
 *
 * Periods are counted in the account's own steps, not in checkpoints, so five births in a long run
 * are five exact periods. A step is a birth after work, or after a pause. */
#ifndef LEAKCOV_PERIODS_H
#define LEAKCOV_PERIODS_H

#include "scratch.h"

/* Sets the entry's step. False if the scratch file is full. */
bool periods_born(struct account *account, struct entry *entry, struct moment now);
void periods_resized(struct account *account, const struct entry *entry, int64_t change);
void periods_released(struct account *account, const struct entry *entry, struct moment now);

#endif
