/* Turns addresses into module and offset while the module is still loaded. */
#pragma once

#include "scratch.h"

void modules_locate(const uintptr_t *addresses, int count, struct frame *frames);
