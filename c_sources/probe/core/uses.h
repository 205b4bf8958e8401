/* When each entry was last used. track.h declares how a source says so. */
#pragma once

#include "../track.h"

/* Nothing names the entry any more. */
void uses_end(struct entry *entry);
