/* The one door into the book. A source says what was made and released, and marks moments; the
 * core behind this header knows nothing of CUDA or of any framework. Any thread may call these. */
#ifndef LEAKCOV_TRACK_H
#define LEAKCOV_TRACK_H

#include "core/scratch.h"

struct kind {
    const char *name;
    uint8_t keys;   /* kinds with the same number share their keys, as all addresses do */
    uint8_t traits;
};

/* What a call is, apart from its stack. The API's name must be a constant string. */
struct use {
    const char *api, *cause, *label;
    struct kind kind;
};

/* Takes the loader's lock, so it comes before the book is opened, and outside any lock. */
void track_prepare(void);
/* Says through the beacon whether it could. */
bool track_open(const char *folder);
bool track_recording(void);

/* The account of this use on the calling thread's stack, or NULL if the scratch file is full. */
struct account *track_account(const struct use *use);
/* The same for a part of a pool. Pools are busy, so where there is a Python stack, it is the only one. */
struct account *track_pool_account(struct pool *pool, const struct use *use);
struct account *track_account_of(const struct entry *entry);

/* While one thread waits for workers, their accounts continue with its Python stack. */
void track_become_worker(void);
void track_await_workers(void);
void track_workers_done(void);

/* Takes the key, bytes, context and device from `fields`. An older entry with the same key stays
 * live, but can no longer be found. */
struct entry *track_made(struct account *account, struct kind kind, struct entry fields);
void track_resize(struct entry *entry, int64_t change);
/* Moves it to an account with the same stack and this label. */
void track_label(struct entry *entry, const char *label);
/* The program copied from the block at this address, if there is one. */
void track_read(struct kind kind, uint64_t key);
struct entry *track_find(struct kind kind, uint64_t key);

/* A release takes two steps. The key is taken out before the allocator is called, since another
 * thread may be given the same address at once. Then the entry is released, or put back. */
struct entry *track_take(struct kind kind, uint64_t key);
void track_unlink(struct entry *entry);
void track_put_back(struct entry *entry);
void track_released(struct entry *entry);
/* Shows `takes` each entry with these keys, under a lock. Returns those that it took, linked by `next`. */
struct entry *track_take_each(int keys, bool (*takes)(struct entry *, void *), void *data);
/* Marks what the context still owns as never released, and returns its IN_METER bytes. */
int64_t track_tear_down(uint64_t context);
/* All IN_METER bytes, those that were torn down included. */
int64_t track_metered_bytes(void);

/* A busy pool of tensors may leave its events to be booked later, in bulk. False means that this one cannot wait.
 * If an event turns out not to fit the ledger, the pool is doubted. */
bool track_defer_birth(struct pool *pool, const struct use *use, uint64_t key, int64_t bytes);
bool track_defer_release(struct pool *pool, uint64_t key);

/* The test or fixture that is running, or NULL. */
struct scope *track_current_scope(void);
/* A runner that says so after each line spares the probe a look at the journal with every event. */
void track_journal_written(void);
/* Whether a test runner has been noticed. It is cheap enough for every call. */
bool track_in_suite(void);
/* A new entry turns out to be no part of its test's own memory. NULL is allowed. */
void track_disown(struct entry *entry);
/* A test's entry becomes that of the fixture which began at this line of the journal. NULL is allowed. */
void track_hand_over(struct entry *entry, int64_t line);
struct range *track_add_range(const struct range *parent, const char *name);
/* From now on each birth asks which range the calling thread is in. */
void track_watch_ranges(struct range *(*current)(void));

void track_exit(void);
/* Notes who held what when the account could not get these bytes. Each allocator keeps its last failure. */
void track_out_of_memory(struct account *account, int64_t bytes, int64_t device_free, int64_t device_total);
/* Notes the header's last reading, and returns the least time until the next checkpoint. The caller
 * serialises these calls. */
int64_t track_checkpoint(struct account *running);
bool track_work_needs_checkpoint(void);

/* For a source that adds its own figures to an account. */
void track_lock(struct account *account);
void track_unlock(struct account *account);

#endif
