#include "nvml.h"

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

#include "../../track.h"
#include "driver.h"

enum { MAX_PROCESSES = 256, PAGE = 2 << 20, ATTEMPTS = 3 };

/* NVML's header is not part of every toolkit. This is how each entry of a listing begins. */
struct process {
    unsigned pid;
    unsigned long long bytes;
};
enum { ENTRY_BYTES = 24, LARGER_ENTRY_BYTES = 32 };
struct listing {
    unsigned count;
    struct process processes[MAX_PROCESSES];
};

typedef int list_call(void *device, unsigned *count, void *entries);
static int (*by_uuid)(const char *, void **);
static int (*driver_version)(char *, unsigned);
static list_call *list_compute, *list_mps_clients;
static size_t entry_bytes;
static unsigned own_pid;
static int attempts;

void nvml_start(void)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_LAZY);
    int (*init)(void) = library ? dlsym(library, "nvmlInit_v2") : NULL;
    if (!init || init()) {
        dlerror();
        return;
    }
    /* Early releases of driver 535 gave each entry a further field, with no new version of the call.
     * They have the first of these two functions, and not the second. */
    bool larger = dlsym(library, "nvmlDeviceGetConfComputeMemSizeInfo") &&
                  !dlsym(library, "nvmlDeviceGetRunningProcessDetailList");
    STORE(entry_bytes, larger ? LARGER_ENTRY_BYTES : ENTRY_BYTES);
    STORE(driver_version, dlsym(library, "nvmlSystemGetDriverVersion"));
    STORE(list_compute, dlsym(library, "nvmlDeviceGetComputeRunningProcesses_v3"));
    STORE(list_mps_clients, dlsym(library, "nvmlDeviceGetMPSComputeRunningProcesses_v3"));
    STORE(by_uuid, dlsym(library, "nvmlDeviceGetHandleByUUID"));
    dlerror();
}

/* CUDA gives a MIG instance's UUID as it gives a GPU's, but NVML knows it by another prefix. */
void *nvml_device(char *uuid)
{
    void *device;
    if (!LOAD(by_uuid) || !LOAD(list_compute))
        return NULL;
    if (LOAD(by_uuid)(uuid, &device) == 0)
        return device;
    memcpy(uuid, "MIG", 3);
    if (LOAD(by_uuid)(uuid, &device) == 0)
        return device;
    memcpy(uuid, "GPU", 3);
    return NULL;
}

void nvml_driver_version(char *text, unsigned room)
{
    if (LOAD(driver_version))
        LOAD(driver_version)(text, room);
}

static bool append(list_call *call, void *device, struct listing *listing)
{
    static _Alignas(8) char entries[MAX_PROCESSES * LARGER_ENTRY_BYTES];
    unsigned count = MAX_PROCESSES;
    if (!call || call(device, &count, entries))
        return false;
    for (unsigned i = 0; i < count; i++)
        memcpy(&listing->processes[listing->count++], entries + i * LOAD(entry_bytes), sizeof(struct process));
    return true;
}

/* Under MPS the usual listing has only the server, and its clients have a listing of their own. */
static bool under_mps;

static bool list(void *device, struct listing *listing)
{
    listing->count = 0;
    return append(under_mps ? LOAD(list_mps_clients) : LOAD(list_compute), device, listing);
}

/* -1 where the pid is absent, or has no figure. Some sandboxes list every process under one pid. */
static int64_t bytes_of(const struct listing *listing, unsigned pid)
{
    int64_t bytes = -1;
    int found = 0;
    for (unsigned i = 0; i < listing->count; i++)
        if (listing->processes[i].pid == pid && !found++)
            bytes = (int64_t)listing->processes[i].bytes;
    return found == 1 ? bytes : -1;
}

/* In a container NVML may give the host's pids. This process is then the only one whose figure
 * follows a block that is allocated and freed for the purpose. */
static unsigned find_self(void *device)
{
    static struct listing before, during, after;
    int64_t size = (int64_t)PAGE * (3 + getpid() % 13);
    handle_t block;
    if (!list(device, &before) || !DRIVER(cuMemAlloc_v2, &block, (size_t)size))
        return 0;
    bool listed = list(device, &during);
    if (!DRIVER(cuMemFree_v2, block) || !listed || !list(device, &after))
        return 0;
    unsigned found = 0, matches = 0;
    for (unsigned i = 0; i < before.count; i++) {
        unsigned pid = before.processes[i].pid;
        int64_t base = bytes_of(&before, pid);
        if (base >= 0 && bytes_of(&during, pid) == base + size && bytes_of(&after, pid) == base) {
            found = pid;
            matches++;
        }
    }
    return matches == 1 ? found : 0;
}

int64_t nvml_process_bytes(void *device, bool *shared)
{
    static struct listing listing;
    if (!device || !list(device, &listing))
        return -1;
    if (!own_pid && !under_mps && bytes_of(&listing, (unsigned)getpid()) < 0) {
        under_mps = true;
        under_mps = list(device, &listing) && listing.count;
        if (!list(device, &listing))
            return -1;
    }
    *shared |= listing.count > 1;
    if (!own_pid && bytes_of(&listing, (unsigned)getpid()) >= 0)
        own_pid = (unsigned)getpid();
    while (!own_pid && listing.count && attempts++ < ATTEMPTS)
        own_pid = find_self(device);
    return own_pid ? bytes_of(&listing, own_pid) : -1;
}
