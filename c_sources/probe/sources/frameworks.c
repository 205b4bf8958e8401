/* All the libraries that the probe hooks from the outside. */
#include "frameworks.h"

#include <string.h>

#include "pools/import_patches.h"
#include "pools/torch.h"

static void patched(const char *file_name, void *library)
{
    if (!strcmp(file_name, "libtorch_cuda.so"))
        torch_loaded(library);
    if (!strcmp(file_name, "libtorch_python.so"))
        torch_python_loaded();
}

void frameworks_patch(void)
{
    static const struct patch_plan PLAN = {
        {TORCH_PATCHES, RMM_PATCHES, OPENACC_PATCHES, HEAP_PATCHES}, ARENA_METHODS, patched};
    patches_update(&PLAN);
}
