/* Gives a program's libraries the static thread-local storage that they would have had without us.
 *
 * With an auditor, glibc sizes that storage before it has seen the libraries, and then refuses to load
 * one that needs much: jemalloc, or a sanitizer's runtime. Only a tunable makes room, and the room comes
 * out of every thread's stack. So a process that needs it is started again with the tunable set, before
 * any code of its own has run.
 */
#pragma once

void storage_start(char **arguments, char **environment);

/* The loader has mapped this library. The call does not return if the process must start again. */
void storage_make_room(const char *library);

/* The first libraries are all there, and the program's code is about to run. */
void storage_settle(void);
