/* Named moments: the exit, and each allocator's last failure. */
#include "accounts.h"
#include "spin.h"

void track_exit(void)
{
    struct mark *mark = scratch_add(CHUNK_MARK, sizeof *mark);
    if (mark)
        *mark = (struct mark){.type = MARK_EXIT, .at = rough_moment()};
}

/* A pool's failure is about that pool alone. The driver's is about everything. */
static void keep_if_large(struct account *account, void *data)
{
    struct mark *mark = data;
    int64_t pool = ((const struct account *)scratch_at(mark->account))->pool;
    spin_lock(&account->lock);
    struct tally held = account->held;
    spin_unlock(&account->lock);
    if (held.bytes <= 0 || (pool && account->pool != pool))
        return;
    struct share *smallest = mark->largest;
    for (struct share *share = mark->largest; share < mark->largest + MAX_SHARES; share++)
        if (share->held.bytes < smallest->held.bytes)
            smallest = share;
    if (held.bytes > smallest->held.bytes)
        *smallest = (struct share){scratch_position(account), held};
}

/* The meter's last reading may be old, and the ledger knows only what it was shown. */
static int64_t process_bytes(void)
{
    int64_t metered = LOAD(scratch->total[METER_PROCESS]), booked = LOAD(scratch->held_bytes);
    return LOAD(scratch->context_bytes) + (metered > booked ? metered : booked);
}

void track_out_of_memory(struct account *account, int64_t bytes, int64_t device_free, int64_t device_total)
{
    static int64_t lock, drivers_last;
    if (!account)
        return;
    struct pool *pool = account->pool ? scratch_at(account->pool) : NULL;
    struct mark mark = {
        .type = MARK_OUT_OF_MEMORY, .at = rough_moment(), .bytes = bytes, .account = scratch_position(account),
        .pool_held = pool ? LOAD(pool->held_bytes) : 0, .pool_reserved = pool ? LOAD(pool->reserved) : 0,
        .device_free = device_free, .device_total = device_total, .process_bytes = process_bytes(),
    };
    accounts_each(keep_if_large, &mark);

    spin_lock(&lock);
    int64_t *last = pool ? &pool->last_failure : &drivers_last;
    *last = *last ?: scratch_position(scratch_add(CHUNK_MARK, sizeof mark));
    if (*last)
        *(struct mark *)scratch_at(*last) = mark;
    spin_unlock(&lock);
}
