/* Learns how each process of the program ended. Only its parent is told that, so the parent's waits are watched.
 *
 * A process that records leaves the empty file `running-PID` in the scratch folder. Whoever reaps it renames that
 * to `exited-PID-STATUS` or `signalled-PID-SIGNAL`. For any other child the renaming fails, and leaves nothing. */
#pragma once

#include <link.h>

/* Without a folder, nothing is changed. */
void children_start(const char *folder);
/* When the program's first objects have been relocated. `program` is the first of them. */
void children_watch(const struct link_map *program);
