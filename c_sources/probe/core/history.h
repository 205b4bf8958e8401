/* A site's past, in a fixed room: when it allocated, how long its blocks lived, and how its level rose.
 * The caller holds the site's lock. */
#pragma once

#include "scratch.h"

/* Also stamps the entry with its place in the order of allocations. */
void history_allocated(struct site *site, struct entry *entry, struct moment now);
void history_resized(struct site *site, int64_t change, struct moment now);
void history_level(struct site *site, int64_t change, struct moment now);
void history_freed(struct site *site, struct entry *entry);
