#include "driver.h"

#include <dlfcn.h>

#include "../../loader/loader.h"

struct driver driver;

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

void driver_out_of_memory(struct account *account, int64_t bytes)
{
    size_t available = 0, total = 0;
    int mode = CAPTURE_RELAXED;
    driver_swap_capture_mode(&mode);
    bool known = DRIVER(cuMemGetInfo_v2, &available, &total);
    driver_swap_capture_mode(&mode);
    track_out_of_memory(account, bytes, known ? (int64_t)available : 0, known ? (int64_t)total : 0);
}
