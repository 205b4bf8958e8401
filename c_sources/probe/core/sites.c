/* Finds or opens the site of the calling thread's stack. */
#include "sites.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "modules.h"
#include "python.h"
#include "unwinder.h"

/* Beyond this, new stacks share one site for each call: bytes stay exact, but paths are lost. */
#ifndef MAX_SITES
#define MAX_SITES (1 << 17)
#endif

enum { BUCKETS = 1 << 15, MAX_LABEL = 8192 };

/* A site is found by the hash of its stack, and by the cheaper one of each way in which that was reached. */
static struct link {
    uint64_t hash;
    struct site *site;
    struct link *next;
} *buckets[BUCKETS];
static int way_count;
static pthread_mutex_t insertion = PTHREAD_MUTEX_INITIALIZER;

static struct site *find(uint64_t hash)
{
    struct link *link = LOAD(buckets[hash % BUCKETS]);
    while (link && link->hash != hash)
        link = link->next;
    return link ? link->site : NULL;
}

static void add_link(uint64_t hash, struct site *site)
{
    struct link *link = find(hash) ? NULL : scratch_add(CHUNK_UNREAD, sizeof *link);
    if (link) {
        *link = (struct link){hash, site, buckets[hash % BUCKETS]};
        STORE(buckets[hash % BUCKETS], link);
    }
}

/* Of `model`, only what tells one site from another is used. It can then be found by `way` too. */
static struct site *insert(const struct site *model, const struct frame *frames, const char *label, uint64_t way)
{
    size_t frames_size = (size_t)(model->frame_count + model->python_count) * sizeof *frames;
    size_t label_size = strnlen(label, MAX_LABEL);
    pthread_mutex_lock(&insertion);
    struct site *site = find(model->hash);
    if (!site && (site = scratch_add(CHUNK_SITE, sizeof *site + frames_size + label_size))) {
        *site = *model;
        site->label_size = (int64_t)label_size;
        memcpy(mempcpy(site + 1, frames, frames_size), label, label_size);
        STORE(site->ready, 1);
        add_link(model->hash, site);
    }
    if (site)
        add_link(way, site);
    ADD(way_count, 1);
    pthread_mutex_unlock(&insertion);
    return site;
}

static struct site model_of(uint64_t hash, const struct request *request, int64_t pool)
{
    struct site model = {.hash = hash, .traits = request->kind.traits, .pool = pool, .device = request->device};
    snprintf(model.api, sizeof model.api, "%s", request->api);
    snprintf(model.cause, sizeof model.cause, "%s", request->cause);
    snprintf(model.kind, sizeof model.kind, "%s", request->kind.name);
    return model;
}

/* As Python warms up it specialises its code, which changes the instructions and the native frames that one line is
 * reached through. So a Python site is its lines, and the native frames up to the interpreter. */
static uint64_t python_site(uint64_t call, const struct frame *frames, int64_t native_count, int64_t python_count)
{
    uintptr_t address = python_interpreter();
    struct frame interpreter = {0};
    if (native_count)
        modules_locate(&address, 1, &interpreter);
    uint64_t hash = mix(call, (uint64_t)python_count);
    for (int64_t i = 0; i < native_count && frames[i].module != interpreter.module; i++)
        hash = mix(mix(hash, (uint64_t)frames[i].module), (uint64_t)frames[i].offset);
    for (int64_t i = 0; i < python_count; i++)
        hash = mix(hash, python_frame_hash(frames[native_count + i]));
    return hash;
}

/* It is kept apart so that its room for frames is taken from the stack only when it is needed. */
__attribute__((noinline)) static struct site *open_site(uint64_t call, uint64_t way, const struct request *request,
                                                        int64_t pool, const struct stack *native,
                                                        struct python_stack python)
{
    struct site model = model_of(way, request, pool);
    struct frame frames[MAX_FRAMES + MAX_PYTHON_FRAMES];
    if (native) {
        int count = native->depth - native->own_frames;
        /* This takes the loader's lock, so it must not be done under ours. */
        modules_locate(native->returns + native->own_frames, count, frames);
        model.frame_count = count;
    }
    model.python_count = python_describe(python, frames + model.frame_count);
    if (model.python_count)
        model.hash = python_site(call, frames, model.frame_count, model.python_count);
    return insert(&model, frames, request->label ?: "", way);
}

/* The site that all further stacks of this request share, once the table is full. */
static struct site *stackless(uint64_t call, const struct request *request, int64_t pool)
{
    STORE(scratch->sites_full, 1);
    struct site model = model_of(call, request, pool);
    model.stackless = true;
    return find(call) ?: insert(&model, &(struct frame){0}, "", call);
}

static struct site *site_on(const struct stack *native, struct python_stack python, struct pool *pool,
                            const struct request *request)
{
    int64_t position = scratch_position(pool);
    uint64_t variant = (uint64_t)position << 16 | (uint8_t)request->device << 8 | request->kind.traits;
    uint64_t call = mix(mix((uintptr_t)request->api, variant), (uintptr_t)request->kind.name);
    uint64_t labelled = request->label ? mix_text(call, request->label, strlen(request->label)) : call;
    uint64_t way = mix(mix(native ? native->hash : 0, labelled), python.hash);
    struct site *site = find(way);
    if (!site && LOAD(way_count) < MAX_SITES)
        site = open_site(labelled, way, request, position, native, python);
    else if (!site)
        site = stackless(call, request, position);
    python_release(python);
    return site;
}

struct site *track_site(struct pool *pool, const struct request *request)
{
    struct python_stack python = python_capture();
    return site_on(pool && python.hash ? NULL : unwind(), python, pool, request);
}

struct site *track_callers_site(const struct request *request, bool (*is_in_library)(uintptr_t code))
{
    struct stack native;
    unwind_from_outermost(&native, is_in_library);
    return site_on(&native, python_capture(), NULL, request);
}

/* Twins may take only half of the table, since a program can make up a new label for each block. */
struct site *sites_twin(const struct site *plain, const char *kind, const char *label)
{
    uint64_t hash = mix_text(mix_text(mix(plain->hash, 0), kind, strlen(kind)), label, strlen(label));
    struct site *site = find(hash);
    if (site || plain->stackless || LOAD(way_count) >= MAX_SITES / 2)
        return site;
    struct request request = {plain->api, plain->cause, NULL, {kind, 0, (uint8_t)plain->traits}, (int)plain->device};
    struct site model = model_of(hash, &request, plain->pool);
    model.frame_count = plain->frame_count;
    model.python_count = plain->python_count;
    return insert(&model, (const struct frame *)(plain + 1), label, hash);
}

/* Only its holding is named. Its history stays with its site, whatever its siblings are called. */
void track_label(struct entry *entry, const char *label)
{
    const struct site *plain = track_site_of(entry);
    STORE(entry->label, (uint32_t)scratch_position(sites_twin(plain, plain->kind, label)));
}

void sites_each(void (*visit)(struct site *, void *), void *data)
{
    for (int i = 0; i < BUCKETS; i++)
        for (struct link *link = LOAD(buckets[i]); link; link = link->next)
            if (link->hash == link->site->hash)
                visit(link->site, data);
}

struct site *track_site_of(const struct entry *entry)
{
    return scratch_at(entry->site);
}
