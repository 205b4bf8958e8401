/* The scratch file: all that the probe knows, in one shared mapping, so that it survives the
 * death of the process. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "layout.h"

#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define STORE(place, value) __atomic_store_n(&(place), (value), __ATOMIC_RELEASE)
#define ADD(place, value) __atomic_add_fetch(&(place), (value), __ATOMIC_ACQ_REL)
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

extern struct header *scratch;

bool scratch_open(const char *folder);
/* Zeroed and aligned to a cache line. NULL, and the status FULL, when there is no room. */
void *scratch_add(enum chunk_type type, size_t size);
int64_t scratch_position(const void *payload);
void *scratch_at(int64_t position);
void scratch_forget(void);
int64_t now_ns(void);
/* These are good to a few milliseconds, which makes them cheap enough for every call. */
int64_t rough_ns(void);
struct moment rough_moment(void);
/* Reads a decimal number, and moves on. A newer glibc renames strtol and sscanf, so an older one would lack them. */
int64_t next_number(const char **text);
uint64_t mix(uint64_t hash, uint64_t value);
uint64_t mix_text(uint64_t hash, const char *text, size_t size);
