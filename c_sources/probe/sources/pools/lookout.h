#ifndef LEAKCOV_LOOKOUT_H
#define LEAKCOV_LOOKOUT_H

#include "../../track.h"

/* Takes the loader's lock. */
void lookout_prepare(void);
/* Goes after each new tensor. */
void lookout_consider(struct site *site);

#endif
