/* Turns addresses into module and offset while the module is still loaded. */
#ifndef LEAKCOV_MODULES_H
#define LEAKCOV_MODULES_H

#include "scratch.h"

void modules_locate(const uintptr_t *addresses, int count, struct frame *frames);

#endif
