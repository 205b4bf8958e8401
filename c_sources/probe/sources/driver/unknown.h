/* Driver calls that the hook table does not know, and whose names suggest that they hold memory. They
 * are passed on untouched, and the book notes that they were made. */
#ifndef LEAKCOV_UNKNOWN_H
#define LEAKCOV_UNKNOWN_H

#include "hooks.h"

/* The loader may call these two before libc is ready. */
bool unknown_may_allocate(const char *name);
/* NULL if there are too many. */
const struct hook *unknown_hook(const char *name);

#endif
