#include "meters.h"

#include <pthread.h>
#include <stdio.h>

#include "nvml.h"

enum { MAX_CONTEXTS = 256, MAX_POOLS = 256 };

static struct device {
    struct device_record *record;
    void *nvml;
    int contexts;
    int64_t last[METERS]; /* -1: no baseline */
    int64_t graph_reserved;
} devices[MAX_DEVICES];
static struct {
    handle_t handle;
    int device;
} contexts[MAX_CONTEXTS];
static int context_count, device_count, first_device = DEVICE_UNKNOWN;

static pthread_mutex_t pool_lock = PTHREAD_MUTEX_INITIALIZER;
static handle_t pools[MAX_POOLS];
static int pool_count, watching_graphs;

static int index_of(handle_t context)
{
    for (int i = 0; i < context_count; i++)
        if (contexts[i].handle == context)
            return i;
    return -1;
}

/* Makes the context current unless it is already. Pair with leave(). */
static bool enter(handle_t context)
{
    if (driver_current_context() == context)
        return false;
    return DRIVER(cuCtxPushCurrent_v2, context);
}

static void leave(bool pushed)
{
    handle_t popped;
    if (pushed)
        driver.cuCtxPopCurrent_v2(&popped);
}

static handle_t context_on(int ordinal)
{
    int i = index_of(driver_current_context());
    if (i < 0 || contexts[i].device != ordinal)
        for (i = 0; contexts[i].device != ordinal; i++)
            ;
    return contexts[i].handle;
}

static int64_t attribute(int which, int ordinal)
{
    int value;
    return DRIVER(cuDeviceGetAttribute, &value, which, ordinal) ? value : 0;
}

static void describe(struct device *device, int ordinal)
{
    struct device_record *record = scratch_add(CHUNK_DEVICE, sizeof *record);
    if (!record)
        return;
    STORE(device->record, record);
    record->ordinal = ordinal;
    record->integrated = attribute(ATTRIBUTE_INTEGRATED, ordinal);
    if (!LOAD(device_count))
        STORE(first_device, ordinal);
    ADD(device_count, 1);
    unsigned char uuid[16];
    if (DRIVER(cuDeviceGetUuid_v2, uuid, ordinal)) {
        char *out = record->uuid + sprintf(record->uuid, "GPU");
        for (int i = 0; i < 16; i++) {
            bool dash = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
            out += sprintf(out, "%s%02x", dash ? "-" : "", uuid[i]);
        }
        device->nvml = nvml_device(record->uuid);
    }
    if (!DRIVER(cuDeviceGetName, record->name, sizeof record->name - 1, ordinal))
        record->name[0] = 0;
    size_t total;
    int version;
    nvml_driver_version(record->driver, sizeof record->driver);
    record->memory_bytes = DRIVER(cuDeviceTotalMem_v2, &total, ordinal) ? (int64_t)total : 0;
    record->cuda_version = DRIVER(cuDriverGetVersion, &version) ? version : 0;
    record->capability = 10 * attribute(ATTRIBUTE_MAJOR, ordinal) + attribute(ATTRIBUTE_MINOR, ordinal);
    record->threads = attribute(ATTRIBUTE_MULTIPROCESSORS, ordinal) * attribute(ATTRIBUTE_THREADS_EACH, ordinal);
}

/* NVML is some fifty times slower, so it is asked only when something may have moved. An integrated GPU's free memory
 * is the host's, and moves with every program's heap. So it has no meter of its own. */
static void read_device(struct device *device, int ordinal, bool moved, int64_t now[METERS])
{
    size_t available, total;
    bool pushed = enter(context_on(ordinal)), shared = false;
    bool has_own_memory = !device->record || !device->record->integrated;
    now[METER_DEVICE] =
        has_own_memory && DRIVER(cuMemGetInfo_v2, &available, &total) ? (int64_t)(total - available) : -1;
    moved |= now[METER_DEVICE] < 0 || now[METER_DEVICE] != device->last[METER_DEVICE];
    now[METER_PROCESS] = moved ? nvml_process_bytes(device->nvml, &shared) : device->last[METER_PROCESS];
    scratch->shared |= shared;
    uint64_t reserved;
    if (LOAD(watching_graphs) && DRIVER(cuDeviceGetGraphMemAttribute, ordinal, GRAPH_RESERVED, &reserved)) {
        scratch->graph_reserved += (int64_t)reserved - device->graph_reserved;
        device->graph_reserved = (int64_t)reserved;
    }
    leave(pushed);
}

static int64_t read_pools(void)
{
    int64_t sum = 0;
    bool complete = true;
    pthread_mutex_lock(&pool_lock);
    for (int i = 0; i < pool_count; i++) {
        uint64_t reserved = 0;
        complete &= DRIVER(cuMemPoolGetAttribute, pools[i], POOL_RESERVED, &reserved);
        sum += (int64_t)reserved;
    }
    pthread_mutex_unlock(&pool_lock);
    return complete || sum > scratch->pool_reserved ? sum : scratch->pool_reserved;
}

struct change meters_read(bool thorough)
{
    struct change change = {.reserved = -scratch->pool_reserved - scratch->graph_reserved};
    if (!context_count || scratch->unmetered)
        return (struct change){0};
    int mode = CAPTURE_RELAXED;
    driver_swap_capture_mode(&mode);
    int64_t live_bytes = track_metered_bytes(), pooled = read_pools();
    bool moved = thorough || pooled != scratch->pool_reserved, answered = false;
    for (int ordinal = 0; ordinal < MAX_DEVICES; ordinal++) {
        struct device *device = &devices[ordinal];
        int64_t now[METERS];
        if (!device->contexts)
            continue;
        read_device(device, ordinal, moved, now);
        /* Once the context has faulted or the driver has shut down, the last reading stands. */
        if (now[METER_DEVICE] < 0 && device->last[METER_DEVICE] >= 0)
            continue;
        answered = true;
        for (int m = 0; m < METERS; m++) {
            if (now[m] < 0 || device->last[m] < 0) {
                scratch->failed[m]++;
                continue;
            }
            change.bytes[m] += now[m] - device->last[m];
            scratch->total[m] += now[m] - device->last[m];
            if (device->record)
                ADD(device->record->total[m], now[m] - device->last[m]);
            device->last[m] = now[m];
        }
    }
    if (answered) {
        scratch->pool_reserved = read_pools();
        change.unsettled = pooled != scratch->pool_reserved;
        scratch->live_bytes = live_bytes;
        scratch->readings++;
    }
    driver_swap_capture_mode(&mode);
    change.reserved += scratch->pool_reserved + scratch->graph_reserved;
    return change;
}

/* What the device holds now is the new baseline. */
static void restart(handle_t context)
{
    int i = index_of(context);
    if (i < 0 || scratch->unmetered)
        return;
    struct device *device = &devices[contexts[i].device];
    read_device(device, contexts[i].device, true, device->last);
    if (!scratch->readings)
        scratch->context_bytes = device->last[METER_PROCESS];
    if (device->record && device->last[METER_PROCESS] > 0)
        STORE(device->record->context_bytes, device->last[METER_PROCESS]);
}

bool meters_know(handle_t context)
{
    return index_of(context) >= 0;
}

bool meters_context_created(handle_t context)
{
    int ordinal = -1;
    bool pushed = enter(context);
    bool known = DRIVER(cuCtxGetDevice, &ordinal) && ordinal < MAX_DEVICES;
    leave(pushed);
    if (!known || context_count == MAX_CONTEXTS) {
        scratch->failed[METER_DEVICE]++;
        scratch->failed[METER_PROCESS]++;
        return false;
    }
    struct device *device = &devices[ordinal];
    if (!device->record)
        describe(device, ordinal);
    scratch->contexts++;
    contexts[context_count].handle = context;
    contexts[context_count++].device = ordinal;
    if (device->contexts++)
        return false;
    restart(context);
    return true;
}

bool meters_context_destroyed(handle_t context)
{
    int i = index_of(context);
    if (i < 0)
        return false;
    struct device *device = &devices[contexts[i].device];
    contexts[i] = contexts[--context_count];
    return --device->contexts == 0;
}

int64_t meters_resident_threads(void)
{
    int ordinal;
    if (!DRIVER(cuCtxGetDevice, &ordinal) || ordinal >= MAX_DEVICES || !devices[ordinal].record)
        return 0;
    return devices[ordinal].record->threads;
}

bool meters_several_devices(void)
{
    return LOAD(device_count) > 1;
}

int meters_device_of(handle_t current_context)
{
    int device;
    if (!meters_several_devices())
        return LOAD(first_device);
    return current_context && DRIVER(cuCtxGetDevice, &device) ? device : DEVICE_UNKNOWN;
}

int meters_device_of_stream(handle_t stream, handle_t current_context)
{
    handle_t context;
    if (!meters_several_devices() || !DRIVER(cuStreamGetCtx, stream, &context))
        return meters_device_of(current_context);
    bool pushed = enter(context);
    int device = meters_device_of(context);
    leave(pushed);
    return device;
}

/* The meter's last reading may be old, and the live table knows only what it was shown. */
int64_t meters_process_bytes(int device)
{
    struct device_record *record = device >= 0 && device < MAX_DEVICES ? LOAD(devices[device].record) : NULL;
    if (!record)
        return LOAD(scratch->held_bytes);
    int64_t metered = LOAD(record->total[METER_PROCESS]), charged = LOAD(scratch->devices[device].held_bytes);
    return LOAD(record->context_bytes) + (metered > charged ? metered : charged);
}

void meters_watch_pool(handle_t pool)
{
    pthread_mutex_lock(&pool_lock);
    int i = 0;
    while (i < pool_count && pools[i] != pool)
        i++;
    if (i == pool_count && i < MAX_POOLS)
        pools[pool_count++] = pool;
    pthread_mutex_unlock(&pool_lock);
}

void meters_forget_pool(handle_t pool)
{
    pthread_mutex_lock(&pool_lock);
    for (int i = 0; i < pool_count; i++)
        if (pools[i] == pool)
            pools[i] = pools[--pool_count];
    pthread_mutex_unlock(&pool_lock);
}

void meters_watch_graphs(void)
{
    STORE(watching_graphs, 1);
}

void meters_out_of_memory(struct site *site, int64_t bytes, int64_t pool_reserved)
{
    if (!site)
        return;
    struct mark room = {.bytes = bytes, .pool_reserved = pool_reserved};
    size_t available, total;
    int mode = CAPTURE_RELAXED, current = meters_device_of(driver_current_context());
    int device = site->device == DEVICE_UNKNOWN ? current : (int)site->device;
    driver_swap_capture_mode(&mode);
    if (device == current && DRIVER(cuMemGetInfo_v2, &available, &total))
        room.device_free = (int64_t)available, room.device_total = (int64_t)total;
    driver_swap_capture_mode(&mode);
    room.process_bytes = meters_process_bytes(device);
    track_out_of_memory(site, room);
}
