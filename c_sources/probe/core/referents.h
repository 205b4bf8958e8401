/* The words that a table, a texture or a graph holds, each at its place: an offset, or a node. */
#pragma once

#include "scratch.h"

struct referent {
    uint64_t place, word;
};

struct referents {
    size_t count;
    struct referent list[]; /* sorted by place */
};

/* Makes room for `count` words in place of those from `first` to `last`, and returns it. NULL if there is no memory. */
struct referent *referents_replace(struct entry *entry, uint64_t first, uint64_t last, size_t count);
