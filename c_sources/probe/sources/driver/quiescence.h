/* A change of the meter can be charged to a call only if no other thread moves memory meanwhile, so
 * calls give way to each other. A lock could deadlock the program; these waits give up. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum manner {
    YIELDS,            /* waits while all such waits together are a small share of the run */
    INSISTS,           /* waits, and makes others wait, until too many waits have been in vain */
    INSISTS_AT_LENGTH, /* the same, after queuing behind every earlier call of this manner */
};

struct turn {
    enum manner manner;
    bool leads, overlaps;
    int64_t serial;
};

/* For calls whose bytes the live table knows. */
void quiescence_begin_move(void);
void quiescence_end_move(void);
/* Changes whenever one of those begins; -1 while any is in progress. */
int64_t quiescence_stillness(void);

/* For metered calls. The end says whether no other one overlapped it. */
struct turn quiescence_begin_metered(enum manner manner);
bool quiescence_end_metered(struct turn turn);
bool quiescence_any_metered(void);
