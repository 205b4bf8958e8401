#include "live_table.h"

#include "spin.h"

enum { SHARDS = 64, FIRST_BUCKETS = 64 };

static struct shard {
    _Alignas(128) int64_t lock;
    struct entry **buckets;
    size_t bucket_count, count;
    int64_t metered_bytes;
} shards[SHARDS];

static uint64_t hash_of(uint64_t key)
{
    return mix(mix(0, key), 0);
}

/* Shards keep threads apart. A framework already hands out its tensors one at a time, so those share a shard,
 * which takes less of the CPU's caches. */
static struct shard *lock_shard(int keys, uint64_t key)
{
    struct shard *shard = &shards[keys == KEYS_TENSORS ? 0 : hash_of(key) % SHARDS];
    spin_lock(&shard->lock);
    return shard;
}

static struct entry **bucket_of(struct shard *shard, uint64_t key)
{
    return &shard->buckets[hash_of(key) / SHARDS & (shard->bucket_count - 1)];
}

static int64_t metered_bytes(const struct entry *entry)
{
    return entry->traits & IN_METER ? entry->bytes : 0;
}

static void link_in(struct shard *shard, struct entry *entry)
{
    struct entry **bucket = bucket_of(shard, entry->key);
    entry->next = *bucket;
    *bucket = entry;
}

/* Where the entry with this key is linked from, or NULL. */
static struct entry **link_to(struct shard *shard, int keys, uint64_t key)
{
    if (!shard->buckets)
        return NULL;
    for (struct entry **link = bucket_of(shard, key); *link; link = &(*link)->next)
        if ((*link)->key == key && (*link)->keys == keys)
            return link;
    return NULL;
}

static struct entry *link_out(struct entry **link)
{
    struct entry *entry = link ? *link : NULL;
    if (entry)
        *link = entry->next;
    return entry;
}

static bool add_buckets(struct shard *shard)
{
    size_t old_count = shard->bucket_count, count = old_count ? 2 * old_count : FIRST_BUCKETS;
    struct entry **old = shard->buckets, **buckets = scratch_add(CHUNK_UNREAD, count * sizeof *old);
    if (!buckets)
        return false;
    shard->buckets = buckets;
    shard->bucket_count = count;
    for (size_t i = 0; i < old_count; i++)
        while (old[i])
            link_in(shard, link_out(&old[i]));
    return true;
}

bool live_table_add(struct entry *entry)
{
    struct shard *shard = lock_shard(entry->keys, entry->key);
    bool has_room = shard->count < shard->bucket_count || add_buckets(shard);
    if (has_room) {
        link_out(link_to(shard, entry->keys, entry->key));
        link_in(shard, entry);
        shard->count++;
        STORE(shard->metered_bytes, shard->metered_bytes + metered_bytes(entry));
    }
    spin_unlock(&shard->lock);
    return has_room;
}

struct entry *track_find(struct kind kind, uint64_t key)
{
    struct shard *shard = lock_shard(kind.keys, key);
    struct entry **link = link_to(shard, kind.keys, key), *entry = link ? *link : NULL;
    spin_unlock(&shard->lock);
    return entry;
}

struct entry *track_take(struct kind kind, uint64_t key)
{
    struct shard *shard = lock_shard(kind.keys, key);
    struct entry *entry = link_out(link_to(shard, kind.keys, key));
    spin_unlock(&shard->lock);
    return entry;
}

void track_put_back(struct entry *entry)
{
    struct shard *shard = lock_shard(entry->keys, entry->key);
    link_in(shard, entry);
    spin_unlock(&shard->lock);
}

void track_unlink(struct entry *entry)
{
    struct shard *shard = lock_shard(entry->keys, entry->key);
    struct entry **link = link_to(shard, entry->keys, entry->key);
    if (link && *link == entry)
        link_out(link);
    spin_unlock(&shard->lock);
}

void live_table_forget(const struct entry *entry)
{
    struct shard *shard = lock_shard(entry->keys, entry->key);
    STORE(shard->metered_bytes, shard->metered_bytes - metered_bytes(entry));
    shard->count--;
    spin_unlock(&shard->lock);
}

enum { ANY_KEYS = -1 };

struct entry *track_take_each(int keys, bool (*takes)(struct entry *, void *), void *data)
{
    struct entry *taken = NULL;
    for (struct shard *shard = shards; shard < shards + SHARDS; shard++) {
        spin_lock(&shard->lock);
        for (size_t i = 0; shard->count && i < shard->bucket_count; i++) {
            for (struct entry **link = &shard->buckets[i]; *link;) {
                struct entry *entry = *link;
                if ((keys != ANY_KEYS && entry->keys != keys) || !takes(entry, data)) {
                    link = &entry->next;
                    continue;
                }
                *link = entry->next;
                entry->next = taken;
                taken = entry;
            }
        }
        spin_unlock(&shard->lock);
    }
    return taken;
}

struct teardown {
    uint64_t context;
    bool (*ends)(struct entry *);
    int64_t bytes;
};

static bool tear_down(struct entry *entry, void *data)
{
    struct teardown *teardown = data;
    if (LOAD(entry->context) != teardown->context || !teardown->ends(entry))
        return false;
    STORE(entry->state, TORN_DOWN);
    teardown->bytes += metered_bytes(entry);
    return true;
}

int64_t live_table_tear_down(uint64_t context, bool (*ends)(struct entry *))
{
    struct teardown teardown = {context, ends, 0};
    track_take_each(ANY_KEYS, tear_down, &teardown);
    return teardown.bytes;
}

int64_t track_metered_bytes(void)
{
    int64_t bytes = 0;
    for (int i = 0; i < SHARDS; i++)
        bytes += LOAD(shards[i].metered_bytes);
    return bytes;
}
