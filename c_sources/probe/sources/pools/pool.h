/* What the sources of all pools share. Any thread may call these. */
#pragma once

#include "../../suites.h"
#include "../../track.h"

#define EXPORTED __attribute__((visibility("default")))

/* What a framework frees when the last reference to it goes: a tensor, an array, a buffer. */
extern const struct kind TENSOR;
/* A part of an arena, which the program must give back itself. */
extern const struct kind REGION;

struct pool_source {
    const char *name; /* the judge's name for the library */
    const char *part; /* what its users call the things that it hands out */
    const struct kind *kind;
    struct pool *pool;
};

/* The source's pool in the capture, or NULL if nothing is being recorded there. The others need this to have succeeded.
 * Sources of one name share a pool. */
struct pool *pool_open(struct pool_source *source);
/* A part is on the current device, unless its pool says otherwise. */
struct site *pool_site(const struct pool_source *source);
struct site *pool_site_on(const struct pool_source *source, const char *part, int device);
int pool_current_device(void);
/* The address is 0 where it is not known yet. */
struct entry *pool_allocated(const struct pool_source *source, struct site *site, uint64_t key, uint64_t address,
                             int64_t bytes);
/* False if the key is not known. */
bool pool_freed(const struct pool_source *source, uint64_t key);
void pool_resized(struct entry *part, int64_t bytes);
void pool_reserved(const struct pool_source *source, int64_t bytes);
void pool_ran_out(const struct pool_source *source, int64_t bytes);
/* From now on it records nothing, and is judged by its outer size. */
void pool_warning(const struct pool_source *source, enum warning warning);

/* Ends the record of each pool of tensors. What they hold now is what the program kept. */
void pools_close(void);
