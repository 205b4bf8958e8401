/* What is live: blocks and handles, sharded by key. */
#ifndef LEAKCOV_LEDGER_H
#define LEAKCOV_LEDGER_H

#include "../track.h"

struct entry *ledger_add(const struct entry *fields);
/* These do what their namesakes in track.h do, but know nothing of the backlog. */
struct entry *ledger_find(int keys, uint64_t key);
struct entry *ledger_take(int keys, uint64_t key);
struct entry *ledger_take_each(int keys, bool (*takes)(struct entry *, void *), void *data);
/* With `keep`, it stays in the file as RELEASED_LATE. */
void ledger_remove(struct entry *entry, bool keep);
/* Marks each of the context's entries for which `ends` is true, and returns their IN_METER bytes. */
int64_t ledger_tear_down(uint64_t context, bool (*ends)(struct entry *));

#endif
