/* The table of accounts, as the rest of the core uses it. track.h declares the look-ups. */
#ifndef LEAKCOV_ACCOUNTS_H
#define LEAKCOV_ACCOUNTS_H

#include "../track.h"

/* The account with the same use and stack, and this label. NULL if there is no room for it. */
struct account *accounts_labelled(const struct account *plain, const char *label);
void accounts_each(void (*visit)(struct account *, void *), void *data);

#endif
