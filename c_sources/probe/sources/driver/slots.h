/* Which hook serves which function of the real driver. */
#ifndef LEAKCOV_SLOTS_H
#define LEAKCOV_SLOTS_H

#include "hooks.h"

/* What to hand out in place of a function that cuGetProcAddress returned. */
void *slots_for_look_up(const char *name, int version, uint64_t flags, void *function);
bool slots_hooked(const char *name);

#endif
