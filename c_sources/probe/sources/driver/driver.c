#include "driver.h"

#include <dlfcn.h>

#include "../../loader/loader.h"
#include "meters.h"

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

void driver_out_of_memory(struct account *account, int64_t bytes, int64_t pool_reserved)
{
    if (!account)
        return;
    struct mark room = {.bytes = bytes, .pool_reserved = pool_reserved};
    size_t available, total;
    int mode = CAPTURE_RELAXED, current = meters_device_of(driver_current_context());
    int device = account->device == DEVICE_UNKNOWN ? current : (int)account->device;
    driver_swap_capture_mode(&mode);
    if (device == current && DRIVER(cuMemGetInfo_v2, &available, &total))
        room.device_free = (int64_t)available, room.device_total = (int64_t)total;
    driver_swap_capture_mode(&mode);
    room.process_bytes = meters_process_bytes(device);
    track_out_of_memory(account, room);
}
