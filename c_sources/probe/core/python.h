/* The calling thread's Python stack, if the program is CPython. */
#ifndef LEAKCOV_PYTHON_H
#define LEAKCOV_PYTHON_H

#include <stddef.h>

void python_start(void);
/* The minor version of a CPython whose frames cannot be read, or else 0. */
int python_unread(void);
/* Writes file, function and line of each frame, innermost first, each ended by a zero byte.
 * Returns the bytes written. */
size_t python_stack(char *text, size_t room);

#endif
