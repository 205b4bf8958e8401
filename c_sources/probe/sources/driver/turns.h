/* A change of the meter can be booked to a call only if no other thread moves memory meanwhile, so
 * calls give way to each other. A lock could deadlock the program; these waits give up. */
#ifndef LEAKCOV_TURNS_H
#define LEAKCOV_TURNS_H

#include <stdbool.h>
#include <stdint.h>

enum manner {
    YIELDS,  /* waits while all such waits together are a small share of the run */
    INSISTS, /* waits, and makes others wait, until too many waits have been in vain */
    INSISTS_AT_LENGTH, /* the same, after queuing behind every earlier call of this manner */
};

struct turn {
    enum manner manner;
    bool leads, overlaps;
    int64_t serial;
};

/* For calls whose bytes the ledger knows. */
void turns_begin_move(void);
void turns_end_move(void);
/* Changes whenever one of those begins; -1 while any is in progress. */
int64_t turns_stillness(void);

/* For metered calls. The end says whether no other one overlapped it. */
struct turn turns_begin_metered(enum manner manner);
bool turns_end_metered(struct turn turn);
bool turns_any_metered(void);

#endif
