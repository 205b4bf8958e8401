/* JAX's arrays, seen as their Python objects are made and destroyed. Such an object is still empty when
 * it is made, so it is recorded at the last size that its site had. Now and then the agent surveys the
 * live arrays, which puts the sizes right and gives the addresses. Use is seen from then on. The GIL guards all this.
 */
#include <dlfcn.h>

#include "python_pools.h"

enum { FIRST_SURVEY = 2, LEAST_AGE = 3 };

struct pool_source jax_source = {"JAX", "array", &TENSOR, NULL};

static void *(*real_alloc)(void *, long);
static void (*real_dealloc)(void *), (*survey)(void);
static void (*fetch_error)(void **, void **, void **), (*restore_error)(void *, void *, void *);
static bool survey_due, surveying;
static int dying; /* an array that is being destroyed is still listed as live, and a survey would bring it back */
/* An entry's `references` is the number of the last survey that found it. A new entry has 1. */
enum { NEVER_FOUND = 1 };
static int32_t survey_number = NEVER_FOUND;

static void survey_if_due(void)
{
    if (!survey_due || surveying || dying || !pool_open(&jax_source))
        return;
    survey_due = false;
    void *type, *value, *traceback;
    fetch_error(&type, &value, &traceback);
    survey();
    restore_error(type, value, traceback);
}

/* So that an array which is replaced by ever larger ones is measured all along the run. */
static bool has_run_grown(void)
{
    enum { FIRST_ALLOCATIONS = 16, PARTS = 8 };
    static int64_t allocations, next = FIRST_ALLOCATIONS;
    if (++allocations < next)
        return false;
    next += next / PARTS;
    return true;
}

/* A survey is due whenever a site's count has doubled, or the run has grown by an eighth. */
static void *on_alloc(void *type, long items)
{
    survey_if_due();
    void *array = real_alloc(type, items);
    struct scope *test = track_in_suite() && track_recording() ? track_current_scope() : NULL;
    if (test)
        STORE(test->guessed, 1);
    bool is_charged = array && pool_open(&jax_source);
    struct site *site = is_charged ? pool_site_on(&jax_source, jax_source.part, DEVICE_UNKNOWN) : NULL;
    if (!site)
        return array;
    pool_allocated(&jax_source, site, (uintptr_t)array, 0, site->guess_bytes);
    survey_due |= has_run_grown();
    if (site->live.count >= (site->guess_until ?: FIRST_SURVEY)) {
        site->guess_until = 2 * site->live.count;
        survey_due = true;
    }
    return array;
}

/* One is also due when an unmeasured array dies that far outlived its siblings: a whole pile may follow it. */
static void on_dealloc(void *array)
{
    struct entry *entry = pool_open(&jax_source) ? track_take(TENSOR, (uintptr_t)array) : NULL;
    bool may_lead_a_pile = false;
    if (entry) {
        const struct site *site = track_site_of(entry);
        int64_t age = site->allocated - entry->nth + 1;
        may_lead_a_pile = entry->references == NEVER_FOUND && age >= LEAST_AGE && age > 2 * site->longest_life;
        track_freed(entry);
    }
    dying++;
    real_dealloc(array);
    dying--;
    survey_due |= may_lead_a_pile;
    if (may_lead_a_pile)
        survey_if_due();
}

EXPORTED void leakcov_jax_watch(char *array_type, void (*callback)(void))
{
    survey = callback;
    fetch_error = dlsym(RTLD_DEFAULT, "PyErr_Fetch");
    restore_error = dlsym(RTLD_DEFAULT, "PyErr_Restore");
    real_alloc = replace_slot(array_type, TYPE_ALLOC, on_alloc);
    real_dealloc = replace_slot(array_type, TYPE_DEALLOC, on_dealloc);
}

EXPORTED void leakcov_jax_begin_survey(void)
{
    surveying = true;
    survey_number++;
}

static struct entry *entry_of(uint64_t array)
{
    return pool_open(&jax_source) ? track_find(TENSOR, array) : NULL;
}

/* Returns whether it has been measured before. */
EXPORTED bool leakcov_jax_found(uint64_t array)
{
    struct entry *entry = entry_of(array);
    bool is_measured = !entry || entry->references != NEVER_FOUND;
    if (entry)
        entry->references = survey_number;
    return is_measured;
}

EXPORTED void leakcov_jax_measured(uint64_t array, int64_t bytes)
{
    struct entry *entry = entry_of(array);
    if (entry) {
        track_site_of(entry)->guess_bytes = bytes;
        track_resize(entry, bytes - entry->bytes);
    }
}

EXPORTED void leakcov_jax_placed(uint64_t array, uint64_t address)
{
    struct entry *entry = entry_of(array);
    if (entry && entry->bytes && entry->address != address)
        track_place(entry, address, (uint64_t)entry->bytes);
}

/* An array that was not found holds nothing on the GPU: it was deleted or donated, or it is on the host. */
static bool empty_if_not_found(struct entry *entry, void *pool)
{
    if (track_site_of(entry)->pool == scratch_position(pool) && entry->references != survey_number) {
        track_resize(entry, -entry->bytes);
        entry->references = survey_number;
    }
    return false;
}

EXPORTED void leakcov_jax_end_survey(void)
{
    struct pool *pool = pool_open(&jax_source);
    if (pool)
        track_take_each(KEYS_TENSORS, empty_if_not_found, pool);
    surveying = false;
}
