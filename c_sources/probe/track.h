/* The one door into the book. A source says what was made and released, and marks moments; the
 * core behind this header knows nothing of CUDA or of any framework. Any thread may call these. */
#ifndef LEAKCOV_TRACK_H
#define LEAKCOV_TRACK_H

#include "core/scratch.h"

/* Where each source's numbers for `keys` begin. */
enum { KEYS_DRIVER = 0, KEYS_OPENACC = 64 };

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
struct account *track_account_of(const struct entry *entry);

/* Takes the key, bytes, context and device from `fields`. An older entry with the same key stays
 * live, but can no longer be found. */
struct entry *track_made(struct account *account, struct kind kind, struct entry fields);
void track_resize(struct entry *entry, int64_t change);
/* The program copied from the block at this address, if there is one. */
void track_read(struct kind kind, uint64_t key);
struct entry *track_find(struct kind kind, uint64_t key);

/* A release takes two steps. The key is taken out before the allocator is called, since another
 * thread may be given the same address at once. Then the entry is released, or put back. */
struct entry *track_take(struct kind kind, uint64_t key);
void track_unlink(struct entry *entry);
void track_put_back(struct entry *entry);
void track_released(struct entry *entry);
/* Marks what the context still owns as never released, and returns its IN_METER bytes. */
int64_t track_tear_down(uint64_t context);
/* All IN_METER bytes, those that were torn down included. */
int64_t track_metered_bytes(void);

void track_mark(enum mark_type type, int64_t bytes, struct account *account);
/* Notes the header's last reading, and returns the least time until the next checkpoint. The caller
 * serialises these calls. */
int64_t track_checkpoint(struct account *running);

/* For a source that adds its own figures to an account. */
void track_lock(struct account *account);
void track_unlock(struct account *account);

#endif
