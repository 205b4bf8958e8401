/* Finds the entries that a word names. The driver's blocks are one layer, and the parts that pools carve from them
 * another. The caller serialises these calls, except the first. */
#pragma once

#include "scratch.h"

enum layer { LAYER_PARTS, LAYER_BLOCKS, LAYERS };

/* False for nearly every word that is no address. */
bool addresses_may_name(uint64_t word);
struct entry *addresses_find(enum layer layer, uint64_t word);
/* One that has some of the range, in the layer that this entry belongs to. */
struct entry *addresses_overlap(const struct entry *entry, uint64_t address, uint64_t extent);
/* False if the range is beyond any address. It must not overlap another. */
bool addresses_add(struct entry *entry, uint64_t address, uint64_t extent);
void addresses_remove(struct entry *entry);
