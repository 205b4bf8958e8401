/* What each account held over time, for the chart. */
#ifndef LEAKCOV_LEVELS_H
#define LEAKCOV_LEVELS_H

#include "scratch.h"

/* Call with the account locked, before what it holds changes at this time. */
void levels_catch_up(struct account *account, int64_t ns);

#endif
