/* An OpenACC runtime with a pool hides a forgotten `exit data` or acc_free from the driver. Runtimes that
 * follow the standard's profiling interface reach this through the bypass detector, in ACC_PROFLIB, and report each
 * mapping that they create and delete. The declarations here are those of that standard. */
#include <dlfcn.h>
#include <string.h>

#include "import_patches.h"
#include "pool.h"

enum { EVENT_CREATE = 6, EVENT_DELETE = 7, REGISTER = 0, CONSTRUCT_DECLARE = 8 };

/* A mapping lies inside a block that the driver has counted already. */
static const struct kind MAPPING = {"acc-mapping", .keys = KEYS_OPENACC};
/* What `acc declare` maps is meant to live as long as the program. */
static const struct kind DECLARED = {"none", KEYS_OPENACC, UNLISTED};
/* A second key of a mapping. The two point to each other. */
static const struct kind ALIAS = {"", KEYS_OPENACC, UNLISTED};

struct profile {
    int type, valid_bytes, version, device_type, device_number;
};

struct data_event {
    int type, valid_bytes, parent_construct, implicit;
    void *tool_info;
    const char *variable;
    size_t bytes;
    const void *host_address, *device_address;
};

typedef void event_call(const struct profile *profile, const struct data_event *event, void *api);
typedef void registration(int event, event_call *callback, int action);

static bool events_are_unpaired;

/* The standard lets an event leave out either address. A host address may be mapped on several devices. */
static uint64_t host_key(const struct profile *profile, const struct data_event *event)
{
    uint64_t device = 1 + (profile ? (uint8_t)profile->device_number : 0);
    return event->host_address ? (uintptr_t)event->host_address ^ device << 56 : 0;
}

static bool release(uint64_t key)
{
    struct entry *entry = key ? track_take(MAPPING, key) : NULL;
    if (!entry)
        return false;
    if (entry->target) {
        track_unlink(entry->target);
        track_freed(entry->target);
    }
    track_freed(entry);
    return true;
}

static bool any_entry(struct entry *entry, void *data)
{
    (void)entry, (void)data;
    return true;
}

/* After a deletion that matches nothing, any mapping may seem lost when it is not. */
static void give_up(void)
{
    static struct pool_source source = {"NVIDIA OpenACC runtime", "mapping", &MAPPING, NULL};
    STORE(events_are_unpaired, true);
    if (pool_open(&source))
        pool_warning(&source, WARNING_EVENTS);
    for (struct entry *next, *entry = track_take_each(KEYS_OPENACC, any_entry, NULL); entry; entry = next) {
        next = entry->next;
        track_freed(entry);
    }
}

static void create(const struct data_event *event, uint64_t key, uint64_t other_key)
{
    struct kind kind = event->parent_construct == CONSTRUCT_DECLARE ? DECLARED : MAPPING;
    struct site *site =
        track_site(NULL, &(struct request){"acc_create", "", event->variable, kind, pool_current_device()});
    struct entry *mapping = track_allocated(site, kind, (struct entry){.key = key, .bytes = (int64_t)event->bytes});
    if (event->device_address)
        track_place(mapping, (uintptr_t)event->device_address, event->bytes);
    if (mapping && other_key)
        mapping->target = track_allocated(site, ALIAS, (struct entry){.key = other_key, .target = mapping});
}

static void on_event(const struct profile *profile, const struct data_event *event, void *api)
{
    (void)api;
    if (!track_recording() || LOAD(events_are_unpaired) || !event->bytes)
        return;
    uint64_t on_device = (uintptr_t)event->device_address, on_host = host_key(profile, event);
    bool was_known = release(on_device);
    was_known |= release(on_host);
    if (event->type == EVENT_CREATE && (on_device || on_host))
        create(event, on_device ?: on_host, on_device ? on_host : 0);
    else if (event->type == EVENT_DELETE && !was_known)
        give_up();
}

EXPORTED void leakcov_openacc(registration *add)
{
    add(EVENT_CREATE, on_event, REGISTER);
    add(EVENT_DELETE, on_event, REGISTER);
}

/* NVIDIA's runtime takes these blocks from its pool too, and the standard has no event for that. */
static void *(*real_malloc)(size_t);
static void (*real_free)(void *);

/* What the runtime takes for itself is not the program's to free. */
static bool is_in_runtime(const void *code)
{
    Dl_info place;
    return dladdr(code, &place) && strstr(place.dli_fname, "/libacc");
}

static void *on_malloc(size_t bytes)
{
    void *block = real_malloc(bytes);
    if (block && track_recording() && !LOAD(events_are_unpaired) && !is_in_runtime(__builtin_return_address(0))) {
        release((uintptr_t)block);
        struct site *site = track_site(NULL, &(struct request){"acc_malloc", "", NULL, MAPPING, pool_current_device()});
        struct entry fields = {.key = (uintptr_t)block, .bytes = (int64_t)bytes};
        track_place(track_allocated(site, MAPPING, fields), fields.key, bytes);
    }
    return block;
}

static void on_free(void *block)
{
    if (track_recording())
        release((uintptr_t)block);
    real_free(block);
}

const struct patch OPENACC_PATCHES[] = {
    {"libacchost.so*", true, "acc_malloc", on_malloc, &real_malloc},
    {"libacchost.so*", true, "acc_free", on_free, &real_free},
    {0},
};
