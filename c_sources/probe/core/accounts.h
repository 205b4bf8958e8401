/* The table of accounts, as the rest of the core uses it. track.h declares the look-ups. */
#ifndef LEAKCOV_ACCOUNTS_H
#define LEAKCOV_ACCOUNTS_H

#include "../track.h"

/* An account with the same call and stack, or NULL. */
struct account *accounts_twin(const struct account *plain, const char *kind, const char *label);
void accounts_each(void (*visit)(struct account *, void *), void *data);

#endif
