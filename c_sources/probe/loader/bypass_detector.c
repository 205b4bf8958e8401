/* Tells leakcov of a process that starts the driver without the stand-in. The driver loads it through
 * CUDA_INJECTION64_PATH, however the driver was itself loaded. */
#include <dlfcn.h>
#include <stddef.h>
#include <string.h>

#include "../core/beacon.h"
#include "loader.h"

/* NVIDIA's OpenCL driver loads it too, as when Open MPI looks at the machine. That starts no CUDA. */
__attribute__((visibility("default"))) int InitializeInjection(void)
{
    Dl_info caller;
    if (dladdr(__builtin_return_address(0), &caller) && strstr(caller.dli_fname, "libnvidia-opencl"))
        return 1;
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    __typeof__(leakcov_route) *route = library ? dlsym(library, "leakcov_route") : NULL;
    if (!route || route("cuInit") != THROUGH)
        beacon_send("bypassed");
    dlerror();
    return 1;
}
