/* An account's past, in a fixed room: when it allocated, how long its blocks lived, and how its level rose.
 * The caller holds the account's lock. */
#ifndef LEAKCOV_HISTORY_H
#define LEAKCOV_HISTORY_H

#include "scratch.h"

/* Also stamps the entry with its place in the order of births. */
void history_born(struct account *account, struct entry *entry, struct moment now);
void history_resized(struct account *account, int64_t change, struct moment now);
void history_level(struct account *account, int64_t change, struct moment now);
void history_released(struct account *account, struct entry *entry);

#endif
