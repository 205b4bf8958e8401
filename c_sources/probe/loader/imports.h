/* An object's tables of imports and exports, read and changed with no libc. */
#pragma once

#include <link.h>
#include <stdbool.h>

/* Where the object keeps the address of this function, or NULL if it does not import it. */
void **import_slot(const struct link_map *object, const char *name);
/* The table may have been made read-only, and then it is again afterwards. */
bool import_replace(void **slot, void *function);
/* The function that the object itself defines under this name, or NULL. */
void *export_of(const struct link_map *object, const char *name);
/* Fills the slot of a call that has just been bound, as the loader would without an auditor. */
void import_settle(const struct link_map *object, const char *name, uintptr_t function);
/* Keeps the loader from binding a call anew. Returns its slot, or NULL. */
void **import_freeze(const struct link_map *object, const char *name);
