#include "driver.h"

#include <dlfcn.h>

struct driver driver;

void driver_start(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
        return;
#define X(name) driver.name = dlsym(library, #name);
    DRIVER_CALLS(X)
#undef X
}

void driver_swap_capture_mode(CUstreamCaptureMode *mode)
{
    if (driver.cuThreadExchangeStreamCaptureMode)
        driver.cuThreadExchangeStreamCaptureMode(mode);
}
