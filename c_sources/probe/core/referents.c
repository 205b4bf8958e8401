#include "referents.h"

#include <stdlib.h>
#include <string.h>

/* How many lie at this place or before it. */
static size_t count_up_to(const struct referents *referents, uint64_t place)
{
    size_t low = 0, high = referents->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (referents->list[middle].place <= place)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct referent *referents_replace(struct entry *entry, uint64_t first, uint64_t last, size_t count)
{
    struct referents *all = entry->referents ?: calloc(1, sizeof *all);
    if (!all)
        return NULL;
    entry->referents = all;
    size_t start = first ? count_up_to(all, first - 1) : 0, end = count_up_to(all, last);
    size_t total = all->count - (end - start) + count;
    if (total > all->count && !(all = realloc(all, sizeof *all + total * sizeof *all->list)))
        return NULL;
    entry->referents = all;
    if (total != all->count)
        memmove(&all->list[start + count], &all->list[end], (all->count - end) * sizeof *all->list);
    all->count = total;
    return &all->list[start];
}
