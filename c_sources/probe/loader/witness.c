/* Tells leakcov of a process that starts the driver without the stand-in. The driver loads it through
 * CUDA_INJECTION64_PATH, however the driver was itself loaded. */
#include <dlfcn.h>
#include <stddef.h>

#include "../core/beacon.h"
#include "loader.h"

__attribute__((visibility("default"))) int InitializeInjection(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    __typeof__(leakcov_route) *route = library ? dlsym(library, "leakcov_route") : NULL;
    if (!route || route("cuInit") != THROUGH)
        beacon_send("bypassed");
    dlerror();
    return 1;
}
