/* All the libraries that the probe hooks from the outside. */
#include "frameworks.h"

#include <string.h>

#include "pools/detours.h"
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
    static const struct detour_plan PLAN = {
        {TORCH_DETOURS, RMM_DETOURS, OPENACC_DETOURS, HEAP_DETOURS}, ARENA_METHODS, patched};
    detours_update(&PLAN);
}
