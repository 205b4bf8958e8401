/* Finds or opens the account of the calling thread's stack. */
#include "accounts.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "modules.h"
#include "python.h"
#include "spin.h"
#include "unwinder.h"

/* Beyond this, new stacks share one account for each call: bytes stay exact, but paths are lost. */
#ifndef MAX_ACCOUNTS
#define MAX_ACCOUNTS (1 << 17)
#endif

/* Threads in different lanes get their own copy of an account, and so do not share its lock. */
enum { BUCKETS = 1 << 15, LANES = 16, MAX_LABEL = 8192 };

static struct account *buckets[BUCKETS];
static int account_count, thread_count;
static pthread_mutex_t insertion = PTHREAD_MUTEX_INITIALIZER;
static __thread int lane;

static struct account *find(uint64_t hash)
{
    struct account *account = LOAD(buckets[hash % BUCKETS]);
    while (account && account->hash != hash)
        account = account->next;
    return account;
}

/* Of `model`, only what tells one account from another is used. */
static struct account *insert(const struct account *model, const struct frame *frames, const char *label)
{
    size_t frames_size = (size_t)(model->frame_count + model->python_count) * sizeof *frames;
    size_t label_size = strnlen(label, MAX_LABEL);
    pthread_mutex_lock(&insertion);
    struct account *account = find(model->hash);
    if (!account && (account = scratch_add(CHUNK_ACCOUNT, sizeof *account + frames_size + label_size))) {
        *account = *model;
        account->label_size = (int64_t)label_size;
        memcpy(mempcpy(account + 1, frames, frames_size), label, label_size);
        account->next = buckets[model->hash % BUCKETS];
        STORE(account->ready, 1);
        STORE(buckets[model->hash % BUCKETS], account);
        ADD(account_count, 1);
    }
    pthread_mutex_unlock(&insertion);
    return account;
}

static struct account model_of(uint64_t hash, const struct use *use, int64_t pool)
{
    struct account model = {.hash = hash, .traits = use->kind.traits, .pool = pool};
    snprintf(model.api, sizeof model.api, "%s", use->api);
    snprintf(model.cause, sizeof model.cause, "%s", use->cause);
    snprintf(model.kind, sizeof model.kind, "%s", use->kind.name);
    return model;
}

/* It is kept apart so that its room for frames is taken from the stack only when it is needed. */
RARE static struct account *open_account(uint64_t hash, const struct use *use, int64_t pool, const struct stack *native,
                                         struct python_stack python)
{
    struct account model = model_of(hash, use, pool);
    struct frame frames[MAX_FRAMES + MAX_PYTHON_FRAMES];
    model.frame_count = native ? native->depth : 0;
    if (native)
        modules_locate(native->returns, native->depth, frames); /* takes the loader's lock: not under ours */
    model.python_count = python_describe(python, frames + model.frame_count);
    return insert(&model, frames, use->label ?: "");
}

/* The account that all further stacks of this use share, once the table is full. */
RARE static struct account *stackless(uint64_t call, const struct use *use, int64_t pool)
{
    STORE(scratch->accounts_full, 1);
    struct account model = model_of(call, use, pool);
    model.stackless = true;
    return find(call) ?: insert(&model, &(struct frame){0}, "");
}

struct account *track_pool_account(struct pool *pool, const struct use *use)
{
    if (!lane)
        lane = 1 + ADD(thread_count, 1) % LANES;
    struct python_stack python = python_capture();
    const struct stack *native = pool && python.hash ? NULL : unwind();
    int64_t position = scratch_position(pool);
    uint64_t variant = (uint64_t)position << 16 | (uint64_t)lane << 8 | use->kind.traits;
    uint64_t call = mix(mix((uintptr_t)use->api, variant), (uintptr_t)use->kind.name);
    uint64_t hash = mix(mix(native ? native->hash : 0, call), python.hash);
    if (use->label)
        hash = mix_text(hash, use->label, strlen(use->label));
    struct account *account = find(hash);
    if (!account && LOAD(account_count) < MAX_ACCOUNTS)
        account = open_account(hash, use, position, native, python);
    else if (!account)
        account = stackless(call, use, position);
    python_release(python);
    return account;
}

struct account *track_account(const struct use *use)
{
    return track_pool_account(NULL, use);
}

/* Labels may take only half of the table, since a program can make up a new one for each block. */
struct account *accounts_labelled(const struct account *plain, const char *label)
{
    uint64_t hash = mix_text(mix(plain->hash, 0), label, strlen(label));
    struct account *account = find(hash);
    if (account || plain->stackless || LOAD(account_count) >= MAX_ACCOUNTS / 2)
        return account;
    struct use use = {plain->api, plain->cause, NULL, {plain->kind, 0, (uint8_t)plain->traits}};
    struct account model = model_of(hash, &use, plain->pool);
    model.frame_count = plain->frame_count;
    model.python_count = plain->python_count;
    return insert(&model, (const struct frame *)(plain + 1), label);
}

void accounts_each(void (*visit)(struct account *, void *), void *data)
{
    for (int i = 0; i < BUCKETS; i++)
        for (struct account *account = LOAD(buckets[i]); account; account = account->next)
            visit(account, data);
}

struct account *track_account_of(const struct entry *entry)
{
    return scratch_at(entry->account);
}

void track_lock(struct account *account)
{
    spin_lock(&account->lock);
}

void track_unlock(struct account *account)
{
    spin_unlock(&account->lock);
}
