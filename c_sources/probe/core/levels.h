/* What each site held over time, for the chart. */
#ifndef LEAKCOV_LEVELS_H
#define LEAKCOV_LEVELS_H

#include "scratch.h"

/* Call with the site locked, before what it holds changes at this time. */
void levels_catch_up(struct site *site, int64_t ns);

#endif
