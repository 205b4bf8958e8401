#include "driver.h"

#include <dlfcn.h>

#include "../../loader/loader.h"

struct driver driver;
__thread const char *call_in_progress;

void *driver_start(void)
{
    void *library = dlopen(REAL_DRIVER, RTLD_LAZY | RTLD_NOLOAD);
#define X(name, ...) driver.name = library ? dlsym(library, #name) : NULL;
    DRIVER_CALLS(X)
#undef X
    return library;
}

handle_t driver_current_context(void)
{
    handle_t context = 0;
    return DRIVER(cuCtxGetCurrent, &context) ? context : 0;
}

void driver_swap_capture_mode(int *mode)
{
    if (driver.cuThreadExchangeStreamCaptureMode)
        driver.cuThreadExchangeStreamCaptureMode(mode);
}
