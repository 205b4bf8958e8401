/* An OpenACC runtime with a pool hides a forgotten `exit data` from the driver. Runtimes that
 * follow the standard's profiling interface reach this through the witness, in ACC_PROFLIB, and report each
 * mapping that they create and delete. The declarations here are those of that standard. */
#include "pool.h"

enum { EVENT_CREATE = 6, EVENT_DELETE = 7, REGISTER = 0 };

/* A mapping lies inside a block that the driver has counted already. */
static const struct kind MAPPING = {"acc-mapping", .keys = KEYS_OPENACC};

struct data_event {
    int type, valid_bytes, parent_construct, implicit;
    void *tool_info;
    const char *variable;
    size_t bytes;
    const void *host_address, *device_address;
};

typedef void event_call(void *profile, struct data_event *event, void *api);
typedef void registration(int event, event_call *callback, int action);

static void on_event(void *profile, struct data_event *event, void *api)
{
    (void)profile, (void)api;
    if (!track_recording())
        return;
    uint64_t key = (uintptr_t)event->device_address;
    struct entry *old = track_take(MAPPING, key);
    if (old)
        track_released(old);
    if (event->type != EVENT_CREATE)
        return;
    struct account *account = track_account(&(struct use){"acc_create", "", event->variable, MAPPING});
    track_made(account, MAPPING, (struct entry){.key = key, .bytes = (int64_t)event->bytes});
}

EXPORTED void leakcov_openacc(registration *add)
{
    add(EVENT_CREATE, on_event, REGISTER);
    add(EVENT_DELETE, on_event, REGISTER);
}
