/* What all calls of one cause have cost together, cycle by cycle. The caller serialises access. */
#pragma once

#include "../../track.h"

/* `recycled` says that the call destroyed a handle, and so ended a cycle. */
void causes_add(const char *name, const int64_t change[METERS], bool recycled);
