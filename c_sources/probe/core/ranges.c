/* The ranges that a program is in. Names that differ only in their numbers are one name, so a million steps are
 * one range, and the tables here have a fixed size. */
#include <ctype.h>
#include <string.h>

#include "../suites.h"
#include "../track.h"
#include "spin.h"

enum { MAX_NAMES = 1024, MAX_NODES = 2048, SLOTS = 4096, MAX_DEPTH = 8 };

struct range_name {
    char text[MAX_RANGE_NAME];
    bool varies;
};

/* A name under a parent. */
struct node {
    struct node *parent;
    struct range_name *name;
    struct range *record;
    int64_t open; /* of those that were started, and not pushed */
};

struct table {
    struct {
        uint64_t hash;
        void *value;
    } slots[SLOTS];
    int count;
};

static struct table name_table, node_table;
static struct range_name names[MAX_NAMES];
static struct node nodes[MAX_NODES], *started;
static int64_t lock;
static __thread struct node *pushed[MAX_DEPTH];
static __thread int depth;

static size_t slot_of(struct table *table, uint64_t hash)
{
    size_t at = hash % SLOTS;
    while (LOAD(table->slots[at].value) && table->slots[at].hash != hash)
        at = (at + 1) % SLOTS;
    return at;
}

static void *look_up(struct table *table, uint64_t hash)
{
    size_t at = slot_of(table, hash);
    void *value = LOAD(table->slots[at].value);
    return value && table->slots[at].hash == hash ? value : NULL; /* another thread may have just filled it */
}

/* Copies `model` into the next free element of `elements`. NULL when there is none. */
static void *insert(struct table *table, uint64_t hash, const void *model, size_t size, void *elements, int most)
{
    if (LOAD(table->count) == most)
        return NULL;
    spin_lock(&lock);
    size_t at = slot_of(table, hash);
    if (!table->slots[at].value && table->count < most) {
        table->slots[at].hash = hash;
        STORE(table->slots[at].value, memcpy((char *)elements + (size_t)table->count * size, model, size));
        STORE(table->count, table->count + 1);
    }
    void *value = table->slots[at].value;
    spin_unlock(&lock);
    return value;
}

struct range_name *range_named(const char *text)
{
    if (!text)
        return NULL;
    uint64_t hash = 0;
    size_t size = 0;
    for (; text[size] && size < MAX_RANGE_NAME - 1; size++)
        if (!isdigit((unsigned char)text[size]))
            hash = hash * 31 + (unsigned char)text[size];
    hash = mix(hash, 1);
    struct range_name *name = look_up(&name_table, hash);
    if (!name) {
        struct range_name model = {0};
        memcpy(model.text, text, size);
        name = insert(&name_table, hash, &model, sizeof model, names, MAX_NAMES);
    }
    if (name && !LOAD(name->varies) && strncmp(name->text, text, MAX_RANGE_NAME - 1))
        STORE(name->varies, true);
    return name;
}

/* A range with no name, or one too many, counts as its parent. */
static struct node *node_under(struct node *parent, struct range_name *name)
{
    if (!name)
        return parent;
    uint64_t hash = mix(mix(0, (uintptr_t)parent), (uintptr_t)name);
    struct node model = {.parent = parent, .name = name};
    return look_up(&node_table, hash) ?: insert(&node_table, hash, &model, sizeof model, nodes, MAX_NODES) ?: parent;
}

static struct range *add_record(const struct range *parent, const char *name)
{
    struct range *range = scratch_add(CHUNK_RANGE, sizeof *range);
    if (range) {
        *range = (struct range){.parent = scratch_position(parent), .began_ns = rough_moment().ns};
        memcpy(range->name, name, sizeof range->name);
    }
    return range;
}

/* A range may begin before the capture is opened. */
static struct range *record_of(struct node *node)
{
    if (!node || !track_recording())
        return NULL;
    if (!LOAD(node->record)) {
        struct range *parent = record_of(node->parent);
        spin_lock(&lock);
        if (!node->record)
            STORE(node->record, add_record(parent, node->name->text));
        spin_unlock(&lock);
    }
    struct range *record = LOAD(node->record);
    if (record && LOAD(node->name->varies) && !LOAD(record->varies))
        STORE(record->varies, 1);
    return record;
}

static void note_end(struct node *node)
{
    struct range *record = record_of(node);
    int64_t now = record ? rough_ns() - scratch->started_ns : 0;
    if (record && LOAD(record->ended_ns) != now)
        STORE(record->ended_ns, now);
    if (record)
        ADD(record->count, 1);
}

static struct node *innermost_pushed(void)
{
    return depth ? pushed[(depth < MAX_DEPTH ? depth : MAX_DEPTH) - 1] : NULL;
}

struct range *range_current(void)
{
    return record_of(innermost_pushed() ?: LOAD(started));
}

void range_push(struct range_name *name)
{
    if (depth < MAX_DEPTH)
        record_of(pushed[depth] = node_under(innermost_pushed(), name));
    depth++;
}

void range_pop(void)
{
    if (depth && --depth < MAX_DEPTH)
        note_end(pushed[depth]);
}

static uint64_t number_of(const struct node *node)
{
    return node ? (uint64_t)(node - nodes) + 1 : 0;
}

static struct node *numbered(uint64_t number)
{
    return number && number <= MAX_NODES ? &nodes[number - 1] : NULL;
}

/* A started range holds for every thread. Its id also names the one that held before it. */
uint64_t range_start(struct range_name *name)
{
    struct node *node = node_under(NULL, name);
    if (!node)
        return 0;
    ADD(node->open, 1);
    record_of(node);
    return number_of(__atomic_exchange_n(&started, node, __ATOMIC_ACQ_REL)) << 32 | number_of(node);
}

void range_end(uint64_t id)
{
    struct node *node = numbered((uint32_t)id), *before = numbered(id >> 32);
    if (!node)
        return;
    note_end(node);
    if (ADD(node->open, -1) <= 0 && LOAD(started) == node)
        STORE(started, before && LOAD(before->open) > 0 ? before : NULL);
}
