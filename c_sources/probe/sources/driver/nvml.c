#include "nvml.h"

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

#include "driver.h"

enum { MAX_PROCESSES = 256, PAGE = 2 << 20, ATTEMPTS = 3 };

/* NVML's header is not part of every toolkit. This is the layout of its versions 2 and 3. */
struct process {
    unsigned pid;
    unsigned long long bytes;
    unsigned gpu_instance, compute_instance;
};
struct listing {
    unsigned count;
    struct process processes[MAX_PROCESSES];
};

static int (*by_uuid)(const char *, void **);
static int (*list_processes)(void *, unsigned *, struct process *);
static int (*driver_version)(char *, unsigned);
static unsigned own_pid;
static int attempts;

void nvml_start(void)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_LAZY);
    int (*init)(void) = library ? dlsym(library, "nvmlInit_v2") : NULL;
    if (!init || init())
        return;
    driver_version = dlsym(library, "nvmlSystemGetDriverVersion");
    by_uuid = dlsym(library, "nvmlDeviceGetHandleByUUID");
    list_processes = dlsym(library, "nvmlDeviceGetComputeRunningProcesses_v3");
}

void *nvml_device(const char *uuid)
{
    void *device;
    return by_uuid && list_processes && by_uuid(uuid, &device) == 0 ? device : NULL;
}

void nvml_driver_version(char *text, unsigned room)
{
    if (driver_version)
        driver_version(text, room);
}

static bool list(void *device, struct listing *listing)
{
    listing->count = MAX_PROCESSES;
    return list_processes(device, &listing->count, listing->processes) == 0;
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
    CUdeviceptr block;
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
    *shared |= listing.count > 1;
    if (!own_pid && bytes_of(&listing, (unsigned)getpid()) >= 0)
        own_pid = (unsigned)getpid();
    while (!own_pid && listing.count && attempts++ < ATTEMPTS)
        own_pid = find_self(device);
    return own_pid ? bytes_of(&listing, own_pid) : -1;
}
