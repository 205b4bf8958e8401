/* Driver calls that the hook table does not know, and whose names suggest that they hold memory. They
 * are passed on untouched, and the capture notes that they were made. */
#pragma once

#include "hooks.h"

/* For what the loader may call before libc is ready, or any sanitizer's runtime. */
#define EARLY __attribute__((no_sanitize("address", "thread", "undefined")))

/* Both are EARLY. */
bool unknown_may_allocate(const char *name);
/* NULL if there are too many. */
const struct hook *unknown_hook(const char *name);
