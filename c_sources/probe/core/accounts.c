/* Finds or opens the account of the calling thread's stack. */

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "../track.h"
#include "modules.h"
#include "python.h"
#include "spin.h"
#include "unwinder.h"

/* Beyond this, new stacks share one account for each call: bytes stay exact, but paths are lost. */
#ifndef MAX_ACCOUNTS
#define MAX_ACCOUNTS (1 << 17)
#endif

/* Threads in different lanes get their own copy of an account, and so do not share its lock. */
enum { BUCKETS = 1 << 15, LANES = 16, MAX_TEXT = 8192 };

static struct account *buckets[BUCKETS];
static int account_count, thread_count;
static pthread_mutex_t insertion = PTHREAD_MUTEX_INITIALIZER;
static __thread int lane;
static __thread char python[MAX_TEXT];

static uint64_t mix_text(uint64_t hash, const char *text, size_t size)
{
    for (size_t i = 0; i < size; i += 8) {
        uint64_t word = 0;
        memcpy(&word, text + i, size - i < 8 ? size - i : 8);
        hash = mix(hash, word);
    }
    return hash;
}

static struct account *find(uint64_t hash)
{
    struct account *account = LOAD(buckets[hash % BUCKETS]);
    while (account && account->hash != hash)
        account = account->next;
    return account;
}

/* With no stack, it is the account that all further stacks of this use share. */
static struct account *insert(uint64_t hash, const struct use *use, const struct stack *stack, size_t python_size)
{
    struct frame frames[MAX_FRAMES];
    int depth = stack ? stack->depth : 0;
    const char *label = stack && use->label ? use->label : "";
    size_t frames_size = (size_t)depth * sizeof *frames, label_size = strnlen(label, MAX_TEXT);
    if (stack)
        modules_locate(stack->returns, depth, frames); /* takes the loader's lock: not under ours */

    pthread_mutex_lock(&insertion);
    struct account *account = find(hash);
    size_t size = sizeof *account + frames_size + label_size + python_size;
    if (!account && (account = scratch_add(CHUNK_ACCOUNT, size))) {
        snprintf(account->api, sizeof account->api, "%s", use->api);
        snprintf(account->cause, sizeof account->cause, "%s", use->cause);
        snprintf(account->kind, sizeof account->kind, "%s", use->kind.name);
        account->traits = use->kind.traits;
        account->stackless = !stack;
        account->frame_count = depth;
        account->label_size = (int64_t)label_size;
        account->python_size = (int64_t)python_size;
        char *text = mempcpy(account + 1, frames, frames_size);
        memcpy(mempcpy(text, label, label_size), python, python_size);
        account->hash = hash;
        account->next = buckets[hash % BUCKETS];
        STORE(account->ready, 1);
        STORE(buckets[hash % BUCKETS], account);
        ADD(account_count, 1);
    }
    pthread_mutex_unlock(&insertion);
    return account;
}

struct account *track_account(const struct use *use)
{
    if (!lane)
        lane = 1 + ADD(thread_count, 1) % LANES;
    const struct stack *stack = unwind();
    size_t python_size = python_stack(python, sizeof python);
    uint64_t variant = (uint64_t)lane << 8 | use->kind.traits;
    uint64_t call = mix(mix((uintptr_t)use->api, variant), (uintptr_t)use->kind.name);
    uint64_t hash = mix_text(mix(stack->hash, call), python, python_size);
    if (use->label)
        hash = mix_text(hash, use->label, strlen(use->label));
    struct account *account = find(hash);
    if (account)
        return account;
    if (LOAD(account_count) < MAX_ACCOUNTS)
        return insert(hash, use, stack, python_size);
    STORE(scratch->accounts_full, 1);
    account = find(call);
    return account ? account : insert(call, use, NULL, 0);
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
