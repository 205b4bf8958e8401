#pragma once

#include "import_patches.h"

/* Each takes a handle of libtorch_cuda, and the loader's lock. */
void torch_loaded(void *library);
void torch_python_loaded(void);
void torch_watch_pinned(void *library, const struct patch *patches);
