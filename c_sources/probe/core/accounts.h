/* The table of accounts, as the rest of the core uses it. track.h declares the look-ups. */
#ifndef LEAKCOV_ACCOUNTS_H
#define LEAKCOV_ACCOUNTS_H

#include "../track.h"

void accounts_each(void (*visit)(struct account *, void *), void *data);

#endif
