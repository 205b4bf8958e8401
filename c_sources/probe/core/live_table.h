/* Finds what is live by its key. track.h declares the look-ups. */
#pragma once

#include "../track.h"

/* False if the scratch file is full. */
bool live_table_add(struct entry *entry);
/* The entry has been taken out, and is now released. */
void live_table_forget(const struct entry *entry);
/* Marks each of the context's entries for which `ends` is true, and returns their IN_METER bytes. */
int64_t live_table_tear_down(uint64_t context, bool (*ends)(struct entry *));
