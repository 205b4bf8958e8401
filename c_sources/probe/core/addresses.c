/* A launch has some 75 words, and few are addresses. So one bit for each 32 MiB turns most of them away. The rest
 * were mostly seen lately, and are in a cache. Behind that, each layer is a treap of ranges that do not overlap. */
#include "addresses.h"

enum { ADDRESS_BITS = 48, GRANULE_BITS = 25, RECENT = 4096 };

static uint64_t granules[(1 << (ADDRESS_BITS - GRANULE_BITS)) / 64]; /* those in which something has ever been */
static struct entry *roots[LAYERS], *recent[RECENT][LAYERS];

bool addresses_may_name(uint64_t word)
{
    uint64_t granule = word >> GRANULE_BITS;
    return word && !(word >> ADDRESS_BITS) && LOAD(granules[granule / 64]) >> granule % 64 & 1;
}

static enum layer layer_of(const struct entry *entry)
{
    return entry->keys < KEYS_OPENACC ? LAYER_BLOCKS : LAYER_PARTS;
}

static struct entry **remembered(enum layer layer, uint64_t word)
{
    return &recent[(mix(0, word) >> 32) % RECENT][layer];
}

static struct entry *search(struct entry *node, uint64_t start, uint64_t end)
{
    while (node && (end <= node->address || start >= node->address + node->extent))
        node = start < node->address ? node->lower : node->higher;
    return node;
}

/* An entry's memory is never given back, so one that has gone from the index can still be asked. */
struct entry *addresses_find(enum layer layer, uint64_t word)
{
    struct entry **known = remembered(layer, word);
    if (!*known || word - (*known)->address >= (*known)->extent)
        *known = search(roots[layer], word, word + 1);
    return *known;
}

struct entry *addresses_overlap(const struct entry *entry, uint64_t address, uint64_t extent)
{
    return search(roots[layer_of(entry)], address, address + extent);
}

static uint64_t priority(const struct entry *entry)
{
    return mix(0, (uintptr_t)entry);
}

static struct entry **towards(struct entry *node, uint64_t address)
{
    return address < node->address ? &node->lower : &node->higher;
}

static void mark_granules(uint64_t address, uint64_t extent)
{
    for (uint64_t granule = address >> GRANULE_BITS; granule <= (address + extent - 1) >> GRANULE_BITS; granule++)
        STORE(granules[granule / 64], granules[granule / 64] | 1ULL << granule % 64);
}

bool addresses_add(struct entry *entry, uint64_t address, uint64_t extent)
{
    if ((address | extent | (address + extent)) >> ADDRESS_BITS)
        return false;
    entry->address = address;
    entry->extent = extent;
    mark_granules(address, extent);
    *remembered(layer_of(entry), address) = entry;

    struct entry **link = &roots[layer_of(entry)];
    while (*link && priority(*link) > priority(entry))
        link = towards(*link, address);
    /* It takes this subtree's place, and the subtree is split between its two sides. */
    struct entry *node = *link, **lower = &entry->lower, **higher = &entry->higher;
    *link = entry;
    while (node) {
        struct entry ***side = node->address < address ? &lower : &higher;
        **side = node;
        *side = towards(node, address);
        node = **side;
    }
    *lower = *higher = NULL;
    return true;
}

void addresses_remove(struct entry *entry)
{
    if (!entry->extent)
        return;
    struct entry **link = &roots[layer_of(entry)];
    while (*link != entry)
        link = towards(*link, entry->address);
    /* Its two sides are merged in its place. */
    struct entry *lower = entry->lower, *higher = entry->higher;
    while (lower && higher) {
        struct entry **side = priority(lower) > priority(higher) ? &lower : &higher;
        *link = *side;
        link = towards(*side, entry->address);
        *side = *link;
    }
    *link = lower ?: higher;
    entry->extent = 0;
}
