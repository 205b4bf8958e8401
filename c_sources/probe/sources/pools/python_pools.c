/* What harness/agent calls, through ctypes. */
#include "python_pools.h"

#include <string.h>

static struct pool_source numba_source = {"numba", "array", &TENSOR, NULL};

static struct pool_source *open_named(const char *name)
{
    struct pool_source *const sources[] = {&cupy_source, &jax_source, &numba_source};
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        if (!strcmp(sources[i]->name, name))
            return pool_open(sources[i]) ? sources[i] : NULL;
    return NULL;
}

EXPORTED void leakcov_allocated(const char *name, uint64_t key, int64_t bytes)
{
    struct pool_source *source = open_named(name);
    if (source)
        pool_allocated(source, pool_site(source), key, key, bytes);
}

EXPORTED void leakcov_freed(const char *name, uint64_t key)
{
    struct pool_source *source = open_named(name);
    if (source)
        pool_freed(source, key);
}

EXPORTED void leakcov_reserved(const char *name, int64_t bytes)
{
    struct pool_source *source = open_named(name);
    if (source)
        pool_reserved(source, bytes);
}

EXPORTED void leakcov_ran_out(const char *name, int64_t bytes)
{
    struct pool_source *source = open_named(name);
    if (source)
        pool_ran_out(source, bytes);
}

EXPORTED int64_t leakcov_held(const char *name)
{
    struct pool_source *source = open_named(name);
    return source ? LOAD(source->pool->held_bytes) : -1;
}

EXPORTED void leakcov_compared(const char *name, int64_t counter, bool agrees)
{
    struct pool_source *source = open_named(name);
    if (source)
        STORE(source->pool->counter, counter);
    if (source && !agrees)
        pool_warning(source, WARNING_COUNTER);
}

EXPORTED void leakcov_hook_failed(const char *name)
{
    struct pool_source *source = open_named(name);
    if (source)
        pool_warning(source, WARNING_HOOK);
}

EXPORTED void leakcov_close_pools(void)
{
    if (track_recording())
        pools_close();
}

/* It may belong to the working set, since others from its line have lived about as long, and then gone. */
static bool is_young(const struct entry *entry)
{
    const struct site *site = track_site_of(entry);
    return site->allocated - entry->nth < 2 * site->longest_life;
}

/* The judge decides what grew. This is a wider net, which spares most correct programs the search for holders. */
static bool may_have_grown(const struct entry *entry)
{
    enum { LEAST_RISES = 3, EARLY_PARTS = 8 };
    const struct site *site = track_site_of(entry);
    if (site->rises < LEAST_RISES || LOAD(((struct pool *)scratch_at(site->pool))->warning))
        return false;
    const struct high *highs = scratch_at(site->highs);
    struct moment rose = highs[(site->rises - 1) >> site->high_shift].at;
    int64_t launches = LOAD(scratch->launches);
    bool rose_with_work = !launches || rose.launches > site->first.launches;
    bool is_idle = entry->used < site->last.allocations;
    return rose_with_work && (is_idle || rose.launches >= launches / EARLY_PARTS);
}

struct suspects {
    struct {
        int64_t key, site, is_young;
    } *rows;
    int64_t room, count, scope;
};

static bool list_if_suspect(struct entry *entry, void *data)
{
    struct suspects *suspects = data;
    bool is_left_over = entry->scope == suspects->scope && entry->bytes;
    if (suspects->scope ? !is_left_over : !may_have_grown(entry))
        return false;
    if (suspects->count < suspects->room)
        suspects->rows[suspects->count] =
            (__typeof__(*suspects->rows)){(int64_t)entry->key, entry->site, is_young(entry)};
    suspects->count++;
    return false;
}

EXPORTED void leakcov_journal_written(void)
{
    if (track_recording())
        track_journal_written();
}

/* The position of the running test or fixture, if it still holds anything. Otherwise 0. */
EXPORTED int64_t leakcov_holding_scope(void)
{
    const struct scope *scope = track_recording() ? track_current_scope() : NULL;
    return scope && LOAD(scope->held_bytes) > 0 ? scratch_position(scope) : 0;
}

EXPORTED void leakcov_hand_over(uint64_t key, int64_t line)
{
    if (track_recording())
        track_hand_over(track_find(TENSOR, key), line);
}

/* At least the running test's peak. */
EXPORTED int64_t leakcov_scope_peak(void)
{
    const struct scope *scope = track_recording() ? track_current_scope() : NULL;
    int64_t peak = scope ? LOAD(scope->peak) : 0, level = scope ? LOAD(scope->level) : 0;
    return peak > level ? peak : level;
}

/* Writes the key and site of each tensor that a scope holds, or with no scope of each that may be part of a
 * pile. Returns how many there are. */
EXPORTED int64_t leakcov_suspects(int64_t scope, void *rows, int64_t room)
{
    struct suspects suspects = {rows, room, 0, scope};
    if (track_recording())
        track_take_each(KEYS_TENSORS, list_if_suspect, &suspects);
    return suspects.count;
}

EXPORTED void leakcov_held_by(int64_t scope, int64_t site, const char *json)
{
    struct holder *holder = track_recording() ? scratch_add(CHUNK_HOLDER, sizeof *holder + strlen(json) + 1) : NULL;
    if (holder) {
        strcpy((char *)(holder + 1), json);
        holder->scope = scope;
        STORE(holder->site, site);
    }
}
