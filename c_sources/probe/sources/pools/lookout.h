#pragma once

#include "../../track.h"

/* Takes the loader's lock. */
void lookout_prepare(void);
/* Goes after each new tensor. */
void lookout_consider(struct site *site);
