/* The pools that are found from inside the program's own Python. harness/inside has the other half. */
#ifndef LEAKCOV_INSIDE_H
#define LEAKCOV_INSIDE_H

#include "pool.h"

extern struct pool_source cupy_source, jax_source;

#endif
