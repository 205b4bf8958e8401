/* Memory that graphs allocate. A node only plans an allocation; each launch of an executable
 * carries out what its graph allocates and does not free, and what it frees and did not allocate. */
#include "decode.h"

#include <pthread.h>
#include <stdlib.h>

#include "driver.h"
#include "meters.h"

struct effect {
    uint64_t address;
    int64_t bytes;
    int balance; /* allocations less frees: nodes of one graph may reuse an address */
};

struct executable {
    uint64_t handle;
    struct effect *effects;
    size_t count;
    struct executable *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct executable *executables; /* only those with an effect */

void graph_plan(struct call *call, uint64_t address, int64_t bytes, bool on_host)
{
    meters_watch_graphs();
    struct site *site = call_site_as(call, kind_at(KIND_GRAPH, on_host));
    pthread_mutex_lock(&lock);
    struct entry *old = track_take(KINDS[KIND_PLANNED], address);
    if (old)
        track_freed(old);
    track_allocated(site, KINDS[KIND_PLANNED], (struct entry){.key = address, .bytes = bytes});
    pthread_mutex_unlock(&lock);
}

static void plan_node(struct call *call, const struct alloc_node *node)
{
    graph_plan(call, node->address, (int64_t)node->bytes, device_at(&node->pool.location) < 0);
}

void added_alloc_node(struct call *call)
{
    plan_node(call, ARGUMENT(call, struct alloc_node *, a));
}

void added_node(struct call *call)
{
    const struct graph_node *node = ARGUMENT(call, struct graph_node *, a);
    if (node->type == NODE_ALLOC)
        plan_node(call, &node->alloc);
}

static void note(struct executable *executable, uint64_t address, int64_t bytes, int balance)
{
    size_t i = 0;
    while (i < executable->count && executable->effects[i].address != address)
        i++;
    if (i == executable->count) {
        struct effect *grown = realloc(executable->effects, (i + 1) * sizeof *grown);
        if (!grown) {
            STORE(scratch->status, STATUS_FULL);
            return;
        }
        executable->effects = grown;
        executable->effects[executable->count++] = (struct effect){.address = address};
    }
    executable->effects[i].balance += balance;
    if (bytes)
        executable->effects[i].bytes = bytes;
}

static void note_effect(handle_t handle, const struct graph_node *node, void *executable)
{
    (void)handle;
    if (node->type == NODE_ALLOC)
        note(executable, node->alloc.address, (int64_t)node->alloc.bytes, 1);
    if (node->type == NODE_FREE)
        note(executable, node->freed, 0, -1);
}

static void forget(uint64_t handle)
{
    pthread_mutex_lock(&lock);
    for (struct executable **link = &executables; *link; link = &(*link)->next) {
        struct executable *executable = *link;
        if (executable->handle == handle) {
            STORE(*link, executable->next);
            free(executable->effects);
            free(executable);
            break;
        }
    }
    pthread_mutex_unlock(&lock);
}

static void learn(uint64_t handle, handle_t graph)
{
    struct executable found = {.handle = handle};
    forget(handle);
    refer_to_graph(handle, graph);
    each_node(graph, note_effect, &found);
    struct executable *kept = found.count ? malloc(sizeof *kept) : NULL;
    if (!kept) {
        free(found.effects);
        return;
    }
    pthread_mutex_lock(&lock);
    found.next = executables;
    *kept = found;
    STORE(executables, kept);
    pthread_mutex_unlock(&lock);
}

void instantiated(struct call *call)
{
    created_handle(call);
    learn(*ARGUMENT(call, uint64_t *, a), ARGUMENT(call, handle_t, b));
}

void graph_updated(struct call *call)
{
    learn(ARGUMENT(call, uint64_t, a), ARGUMENT(call, handle_t, b));
}

void graph_dropped(struct call *call)
{
    dropped(call);
    forget(ARGUMENT(call, uint64_t, a));
}

static void carry_out(struct call *call, const struct effect *effect)
{
    /* A launch that finds its own block still live has freed it first, or it would have failed. */
    struct entry *old = track_take(KINDS[KIND_GRAPH], effect->address);
    if (old)
        call_freed(call, old);
    if (effect->balance < 0)
        return;
    struct entry *plan = track_find(KINDS[KIND_PLANNED], effect->address);
    struct call planned = *call;
    planned.site = plan ? track_site_of(plan) : NULL;
    call_allocated(&planned, KIND_GRAPH, effect->address, effect->bytes, plan && planned.site->traits & ON_HOST);
}

void uses_graph(struct call *call)
{
    if (call->metered)
        call->payer = track_find(KINDS[KIND_GRAPH_EXEC], ARGUMENT(call, uint64_t, a));
}

static void use_executable(handle_t handle)
{
    struct entry *executable = track_find(KINDS[KIND_GRAPH_EXEC], handle);
    if (executable && LOAD(executable->used) != USE_UNKNOWN)
        track_use_entry(executable);
    else
        track_use_everything();
}

void graph_launched(struct call *call)
{
    use_executable(ARGUMENT(call, handle_t, a));
    if (!LOAD(executables))
        return;
    pthread_mutex_lock(&lock);
    struct executable *executable = executables;
    while (executable && executable->handle != ARGUMENT(call, uint64_t, a))
        executable = executable->next;
    for (size_t i = 0; executable && i < executable->count; i++)
        if (executable->effects[i].balance)
            carry_out(call, &executable->effects[i]);
    pthread_mutex_unlock(&lock);
    call->recycled = false;
}
