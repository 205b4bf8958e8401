/* The table of sites, as the rest of the core uses it. track.h declares the look-ups. */
#pragma once

#include "../track.h"

/* A site with the same call and stack, or NULL. */
struct site *sites_twin(const struct site *plain, const char *kind, const char *label);
void sites_each(void (*visit)(struct site *, void *), void *data);
