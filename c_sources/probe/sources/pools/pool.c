#include "pool.h"

#include <stdio.h>
#include <string.h>

#include "../../core/spin.h"
#include "../driver/driver.h"
#include "../driver/kinds.h"
#include "../driver/meters.h"
#include "lookout.h"

enum { MAX_POOLS = 16 };

const struct kind TENSOR = {"tensor", KEYS_TENSORS, IN_PEAK};
const struct kind REGION = {"region", KEYS_REGIONS, IN_PEAK};

static int64_t lock;
static struct pool_source *opened[MAX_POOLS];
static int opened_count;

static struct pool *named(const char *name)
{
    for (int i = 0; i < opened_count; i++)
        if (!strcmp(opened[i]->name, name))
            return opened[i]->pool;
    struct pool *pool = scratch_add(CHUNK_POOL, sizeof *pool);
    if (pool) {
        *pool = (struct pool){.counter = -1, .reserved = -1, .most_reserved = -1};
        snprintf(pool->name, sizeof pool->name, "%s", name);
    }
    return pool;
}

static struct pool *add(struct pool_source *source)
{
    spin_lock(&lock);
    struct pool *pool = source->pool;
    if (!pool && (pool = named(source->name))) {
        pool->sees_host |= source->kind->traits & ON_HOST;
        opened[opened_count++] = source;
        STORE(source->pool, pool);
    }
    spin_unlock(&lock);
    return pool;
}

struct pool *pool_open(struct pool_source *source)
{
    if (!track_recording())
        return NULL;
    struct pool *pool = LOAD(source->pool) ?: add(source);
    return pool && !LOAD(pool->warning) && !LOAD(pool->closed) ? pool : NULL;
}

int pool_current_device(void)
{
    return meters_device_of(meters_several_devices() ? driver_current_context() : 0);
}

struct site *pool_site_on(const struct pool_source *source, const char *part, int device)
{
    device = source->kind->traits & ON_HOST ? DEVICE_UNKNOWN : device;
    return track_site(source->pool, &(struct request){part, "", NULL, *source->kind, device});
}

struct site *pool_site(const struct pool_source *source)
{
    return pool_site_on(source, source->part, pool_current_device());
}

struct entry *pool_allocated(const struct pool_source *source, struct site *site, uint64_t key, uint64_t address,
                             int64_t bytes)
{
    bool missed_its_release = track_find(*source->kind, key);
    if (missed_its_release) {
        pool_warning(source, WARNING_EVENTS);
        return NULL;
    }
    /* A block that a tensor begins at backs the pool, and it is the tensor that a test answers for. */
    if (source->kind->keys == KEYS_TENSORS && track_in_suite())
        track_disown(track_find(KINDS[KIND_DEVICE], address));
    struct entry *entry = track_allocated(site, *source->kind, (struct entry){.key = key, .bytes = bytes});
    if (address)
        track_place(entry, address, (uint64_t)bytes);
    if (source->kind->keys == KEYS_TENSORS)
        lookout_consider(site);
    return entry;
}

bool pool_freed(const struct pool_source *source, uint64_t key)
{
    struct entry *entry = track_take(*source->kind, key);
    if (entry)
        track_freed(entry);
    return entry;
}

void pool_resized(struct entry *part, int64_t bytes)
{
    track_resize(part, bytes - part->bytes);
    track_place(part, part->key, (uint64_t)bytes);
}

void pool_reserved(const struct pool_source *source, int64_t bytes)
{
    struct pool *pool = source->pool;
    STORE(pool->reserved, bytes);
    int64_t most = LOAD(pool->most_reserved);
    while (bytes > most &&
           !__atomic_compare_exchange_n(&pool->most_reserved, &most, bytes, true, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        ;
}

/* Its reserve is known only over all devices together. */
void pool_ran_out(const struct pool_source *source, int64_t bytes)
{
    meters_out_of_memory(pool_site(source), bytes, meters_several_devices() ? 0 : LOAD(source->pool->reserved));
}

void pool_warning(const struct pool_source *source, enum warning warning)
{
    STORE(source->pool->warning, warning);
}

void pools_close(void)
{
    spin_lock(&lock);
    for (int i = 0; i < opened_count; i++)
        if (opened[i]->kind->keys == KEYS_TENSORS)
            STORE(opened[i]->pool->closed, 1);
    spin_unlock(&lock);
}
