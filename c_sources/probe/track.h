/* The door into the capture. A source says what was allocated, used and freed, and marks moments; the core behind
 * this header knows nothing of CUDA or of any framework. Any thread may call these. suites.h has tests and ranges. */
#pragma once

#include "core/scratch.h"

struct kind {
    const char *name;
    uint8_t keys; /* kinds with the same number share their keys, as all addresses do */
    uint8_t traits;
};

/* What a call is, apart from its stack. The API's name must be a constant string. */
struct request {
    const char *api, *cause, *label;
    struct kind kind;
    int device; /* each has sites of its own */
};

/* Takes the loader's lock, so it comes before the capture is opened, and outside any lock. */
void track_prepare(void);
/* Says through the beacon whether it could. */
bool track_open(const char *folder);
bool track_recording(void);

/* The site of this request on the calling thread's stack, or NULL if the scratch file is full. The pool is NULL
 * for the driver. Pools are busy, so where they have a Python stack, it is the only one. */
struct site *track_site(struct pool *pool, const struct request *request);
/* The same, for a request that comes from deep inside a library. Its stack begins at the library's outermost frame. */
struct site *track_callers_site(const struct request *request, bool (*is_in_library)(uintptr_t code));
struct site *track_site_of(const struct entry *entry);

/* Takes the key, bytes, context and device from `fields`. An older entry with the same key stays
 * live, but can no longer be found. The new one's use is unknown until it is placed. */
struct entry *track_allocated(struct site *site, struct kind kind, struct entry fields);
void track_resize(struct entry *entry, int64_t change);
/* For bytes that are no block. Only what the site holds from one piece of work to the next is remembered. */
void track_level(struct site *site, int64_t change);
void track_label(struct entry *entry, const char *label);
struct entry *track_find(struct kind kind, uint64_t key);

/* From now on a word in this range names the entry. With no extent, only its parts and its key lead to it. */
void track_place(struct entry *entry, uint64_t address, uint64_t extent);
/* The innermost entry that this word names, or NULL. */
struct entry *track_at(uint64_t word);
/* The GPU was given these bytes, in which each aligned word may name something. */
void track_use(const void *words, size_t size);
/* These two allow NULL. After the second, the entry may be used unseen, and so may all that it refers to. */
void track_use_entry(struct entry *entry);
void track_lose_sight(struct entry *entry);
/* A launch whose arguments cannot be read may have used anything. */
void track_use_everything(void);
/* What these words name is used whenever the entry is. They replace those at this place, or at EVERY_PLACE. */
enum { EVERY_PLACE = 0 };
void track_refer(struct entry *entry, uint64_t place, const void *words, size_t size);
/* A copy may carry a table of pointers. Its source is read only if `is_readable`. */
void track_copy(uint64_t to, uint64_t from, size_t size, bool is_readable);

/* A release takes two steps. The key is taken out before the allocator is called, since another
 * thread may be given the same address at once. Then the entry is released, or put back. */
struct entry *track_take(struct kind kind, uint64_t key);
void track_unlink(struct entry *entry);
void track_put_back(struct entry *entry);
void track_freed(struct entry *entry);
/* Shows `takes` each entry with these keys, under a lock. Returns those that it took, linked by `next`. */
struct entry *track_take_each(int keys, bool (*takes)(struct entry *, void *), void *data);
/* Marks what the context still owns as never released, and returns its IN_METER bytes. */
int64_t track_tear_down(uint64_t context);
/* All IN_METER bytes, those that were torn down included. */
int64_t track_metered_bytes(void);

void track_exit(void);
/* Notes who held what on the site's device when it could not get some bytes. Each allocator keeps its last failure.
 * `room` has the figures that only the caller knows. */
void track_out_of_memory(struct site *site, struct mark room);
/* Notes the header's last reading, and returns the least time until the next checkpoint. The caller
 * serialises these calls. */
int64_t track_checkpoint(struct site *running);
bool track_work_needs_checkpoint(void);
