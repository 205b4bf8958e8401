/* A use stamps an entry with the process's count of allocations, and passes on to what the entry refers to.
 * Where that cannot be followed, sight of the entry is lost for good: its use is unknown, and never "none". */
#include "uses.h"

#include <stdlib.h>
#include <string.h>

#include "sites.h"
#include "addresses.h"
#include "referents.h"
#include "spin.h"

enum {
    WORD = sizeof(uint64_t),
    HOPS = 2,               /* from a graph to a table, and from that to its blocks */
    MAX_TABLE_WORDS = 1024, /* following more at each use would slow the program */
    SMALL_UPLOAD = 64 << 10,
    STRETCH = 2 << 10,
};

static int64_t lock;

static uint64_t word_at(const void *words, size_t offset)
{
    uint64_t word;
    memcpy(&word, (const char *)words + offset, WORD);
    return word;
}

static struct entry *innermost(uint64_t word)
{
    if (!addresses_may_name(word))
        return NULL;
    return addresses_find(LAYER_PARTS, word) ?: addresses_find(LAYER_BLOCKS, word);
}

/* Using */

static void use_word(uint64_t word, int hops);

/* False if there is nothing new to pass on. */
static bool stamp(struct entry *entry)
{
    int64_t now = LOAD(scratch->allocations);
    bool is_news = entry && entry->used != USE_UNKNOWN && entry->used < now;
    if (is_news)
        entry->used = now;
    return is_news;
}

static void use(struct entry *entry, int hops)
{
    if (!stamp(entry))
        return;
    stamp(entry->target);
    for (size_t i = 0; hops && entry->referents && i < entry->referents->count; i++)
        use_word(entry->referents->list[i].word, hops - 1);
}

/* An arena that tells nobody of its parts still shows how far into its blocks they reach. */
static void set_reach(struct entry *block, uint64_t reach)
{
    if ((block->traits & (IN_PEAK | PRICED | UNLISTED)) == IN_PEAK)
        track_level(sites_twin(track_site_of(block), "reach", ""), (int64_t)(reach - block->reach));
    block->reach = reach;
}

static void use_word(uint64_t word, int hops)
{
    struct entry *part = addresses_find(LAYER_PARTS, word), *block = addresses_find(LAYER_BLOCKS, word);
    use(part, hops);
    use(block, hops);
    if (block && !part && word != block->address && word - block->address > block->reach)
        set_reach(block, word - block->address);
}

void track_use(const void *words, size_t size)
{
    for (size_t at = 0; at + WORD <= size; at += WORD) {
        uint64_t word = word_at(words, at);
        if (addresses_may_name(word)) {
            spin_lock(&lock);
            use_word(word, HOPS);
            spin_unlock(&lock);
        }
    }
}

void track_use_entry(struct entry *entry)
{
    if (!entry)
        return;
    spin_lock(&lock);
    use(entry, HOPS);
    spin_unlock(&lock);
}

void track_use_everything(void)
{
    STORE(scratch->unseen_use, LOAD(scratch->allocations));
}

/* Losing sight */

static void lose_sight(struct entry *entry);

static void lose_word(uint64_t word)
{
    for (enum layer layer = 0; layer < LAYERS; layer++)
        lose_sight(addresses_find(layer, word));
}

static void lose_referents(struct entry *entry)
{
    struct referents *referents = entry->referents;
    entry->referents = NULL;
    for (size_t i = 0; referents && i < referents->count; i++)
        lose_word(referents->list[i].word);
    free(referents);
}

static void lose_sight(struct entry *entry)
{
    if (!entry)
        return;
    entry->used = USE_UNKNOWN;
    if (entry->target)
        entry->target->used = USE_UNKNOWN;
    lose_referents(entry);
}

void track_lose_sight(struct entry *entry)
{
    spin_lock(&lock);
    lose_sight(entry);
    spin_unlock(&lock);
}

/* Placing */

/* Of two that claim one address, the newer is believed. */
void track_place(struct entry *entry, uint64_t address, uint64_t extent)
{
    if (!entry)
        return;
    spin_lock(&lock);
    addresses_remove(entry);
    for (struct entry *older; extent && (older = addresses_overlap(entry, address, extent));) {
        lose_sight(older);
        addresses_remove(older);
    }
    if (!extent || addresses_add(entry, address, extent))
        entry->used = entry->traits & UNLISTED ? 0 : LOAD(scratch->allocations);
    spin_unlock(&lock);
}

struct entry *track_at(uint64_t word)
{
    spin_lock(&lock);
    struct entry *entry = innermost(word);
    spin_unlock(&lock);
    return entry;
}

void uses_end(struct entry *entry)
{
    spin_lock(&lock);
    if (entry->reach)
        set_reach(entry, 0);
    addresses_remove(entry);
    struct referents *referents = entry->referents;
    entry->referents = NULL;
    spin_unlock(&lock);
    free(referents);
}

/* Referring */

static size_t count_names(const void *words, size_t size)
{
    size_t count = 0;
    for (size_t at = 0; at + WORD <= size; at += WORD)
        count += innermost(word_at(words, at)) != NULL;
    return count;
}

static void keep(struct referent *room, uint64_t place, uint64_t word)
{
    if (!room) {
        lose_word(word);
        return;
    }
    *room = (struct referent){place, word};
    use_word(word, HOPS);
}

static bool is_followed(const struct entry *entry)
{
    return entry && entry->used != USE_UNKNOWN;
}

void track_refer(struct entry *entry, uint64_t place, const void *words, size_t size)
{
    spin_lock(&lock);
    uint64_t last = place == EVERY_PLACE ? UINT64_MAX : place;
    struct referent *room = is_followed(entry) ? referents_replace(entry, place, last, count_names(words, size)) : NULL;
    for (size_t at = 0; at + WORD <= size; at += WORD)
        if (innermost(word_at(words, at)))
            keep(room ? room++ : NULL, place, word_at(words, at));
    spin_unlock(&lock);
}

/* Only one table is followed at a time, so a linked list costs no more than a flat one. */
static void enter_in_table(struct entry *table, uint64_t place, uint64_t word)
{
    struct entry *named = innermost(word);
    if (!named || named == table)
        return;
    named->in_table = true;
    lose_referents(named);
    bool has_room = is_followed(table) && (!table->referents || table->referents->count < MAX_TABLE_WORDS);
    keep(has_room && !table->in_table ? referents_replace(table, place, place, 1) : NULL, place, word);
}

/* A large upload is mostly data. It is read only for as long as it keeps holding addresses. */
static void read_upload(uint64_t to, const void *source, size_t size)
{
    size_t end = size <= SMALL_UPLOAD ? size : STRETCH;
    for (size_t at = -to % WORD; at + WORD <= size && at < end; at += WORD) {
        uint64_t word = word_at(source, at);
        if (!addresses_may_name(word))
            continue;
        spin_lock(&lock);
        enter_in_table(innermost(to + at), to + at, word);
        spin_unlock(&lock);
        end = end > at + STRETCH ? end : at + STRETCH;
    }
}

void track_copy(uint64_t to, uint64_t from, size_t size, bool is_readable)
{
    if (!size)
        return;
    spin_lock(&lock);
    struct entry *source = innermost(from), *table = innermost(to);
    if (source && source->referents && !is_readable)
        lose_referents(source);
    if (table && table->traits & ON_HOST)
        lose_sight(table); /* it is there for the host to read, which no call shows */
    if (table && table->referents)
        referents_replace(table, to, to + size - 1, 0);
    spin_unlock(&lock);
    if (is_readable)
        read_upload(to, (const void *)from, size);
}
