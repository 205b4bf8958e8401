/* What each site held over time, for the chart. */
#pragma once

#include "scratch.h"

/* Call with the site locked, before what it holds changes at this time. */
void levels_catch_up(struct site *site, int64_t ns);
