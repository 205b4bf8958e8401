/* When each entry was last used. track.h declares how a source says so. */
#ifndef LEAKCOV_USES_H
#define LEAKCOV_USES_H

#include "../track.h"

/* Nothing names the entry any more. */
void uses_end(struct entry *entry);

#endif
