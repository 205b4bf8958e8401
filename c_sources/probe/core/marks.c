/* Named moments: the exit, and each allocator's last failure. */
#include "sites.h"
#include "spin.h"

void track_exit(void)
{
    struct mark *mark = scratch_add(CHUNK_MARK, sizeof *mark);
    if (mark)
        *mark = (struct mark){.type = MARK_EXIT, .at = rough_moment()};
}

static bool may_share_a_device(const struct site *one, const struct site *other)
{
    return one->device == other->device || one->device == DEVICE_UNKNOWN || other->device == DEVICE_UNKNOWN;
}

/* A pool's failure is about that pool alone. The driver's is about everything on the device. */
static void keep_if_large(struct site *site, void *data)
{
    struct mark *mark = data;
    const struct site *failed = scratch_at(mark->site);
    spin_lock(&site->lock);
    struct tally held = site->held;
    spin_unlock(&site->lock);
    if (held.bytes <= 0 || (failed->pool && site->pool != failed->pool) || !may_share_a_device(site, failed))
        return;
    mark->pool_held += failed->pool ? held.bytes : 0;
    struct share *smallest = mark->largest;
    for (struct share *share = mark->largest; share < mark->largest + MAX_SHARES; share++)
        if (share->held.bytes < smallest->held.bytes)
            smallest = share;
    if (held.bytes > smallest->held.bytes)
        *smallest = (struct share){scratch_position(site), held};
}

void track_out_of_memory(struct site *site, struct mark mark)
{
    static int64_t lock, drivers_last;
    struct pool *pool = site->pool ? scratch_at(site->pool) : NULL;
    mark.type = MARK_OUT_OF_MEMORY;
    mark.at = rough_moment();
    mark.site = scratch_position(site);
    sites_each(keep_if_large, &mark);

    spin_lock(&lock);
    int64_t *last = pool ? &pool->last_failure : &drivers_last;
    *last = *last ?: scratch_position(scratch_add(CHUNK_MARK, sizeof mark));
    if (*last)
        *(struct mark *)scratch_at(*last) = mark;
    spin_unlock(&lock);
}
