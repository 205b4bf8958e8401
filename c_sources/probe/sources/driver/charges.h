/* Writes what a metered call took into its site, and into the price of the handle that took it. */
#pragma once

#include "hooks.h"

struct charge {
    int64_t charged[METERS];
    int64_t bytes;   /* by the meter that can be trusted */
    bool exact;      /* no other thread moved memory meanwhile */
    int64_t threads; /* that get local memory; 0 unless the call can size it */
};

void charges_prepare(struct call *call);
void charges_post(struct call *call, const struct charge *charge);
