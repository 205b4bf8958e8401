/* Devices, their contexts and pools, and one reading of both meters over all of them. A device is
 * metered from the creation of its first context until the teardown of its last. */
#pragma once

#include "../../track.h"
#include "driver.h"

struct change {
    int64_t bytes[METERS];
    int64_t reserved; /* the part that pools and graphs explain */
    bool unsettled;   /* a pool moved during the reading */
};

/* The caller serialises these. */
bool meters_context_created(handle_t context);   /* true if it is its device's only one */
bool meters_context_destroyed(handle_t context); /* true if it was its device's last */
bool meters_know(handle_t context);
struct change meters_read(bool thorough);
int64_t meters_resident_threads(void);

/* Any thread may call these at any time. */
bool meters_several_devices(void);
int meters_device_of(handle_t current_context); /* or DEVICE_UNKNOWN */
int meters_device_of_stream(handle_t stream, handle_t current_context);
int64_t meters_process_bytes(int device);
void meters_watch_pool(handle_t pool);
void meters_forget_pool(handle_t pool);
void meters_watch_graphs(void);
/* Marks a failed allocation, with the room that its device had, and what its pool had reserved there. */
void meters_out_of_memory(struct site *site, int64_t bytes, int64_t pool_reserved);
