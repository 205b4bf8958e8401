/* Starts leakcov's agent in the program's own Python, whatever its options and its search path are.
 *
 *   LEAKCOV_AGENT  the script that starts the agent
 */
#pragma once

#include <link.h>

/* For each object, as it is loaded. */
void agent_consider(const struct link_map *object, const char *file_name);
/* For each object, as it is unloaded. */
void agent_forget(const struct link_map *object);
/* When the objects that are loaded have been relocated. It does nothing once the interpreter runs. */
void agent_prepare(void);
