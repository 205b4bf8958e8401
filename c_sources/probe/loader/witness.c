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

/* An OpenACC runtime may load its profiling library before the driver, so that cannot be the stand-in itself. */
__attribute__((visibility("default"))) void acc_register_library(void *add, void *remove, void *look_up)
{
    (void)remove, (void)look_up;
    void *library = dlopen("libcuda.so.1", RTLD_LAZY);
    void (*start)(void *) = library ? dlsym(library, "leakcov_openacc") : NULL;
    if (start)
        start(add);
    dlerror();
}
