/* The per-process meter. The caller serialises access. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Takes the loader's lock, so it comes before any lock of the probe's can be held. */
void nvml_start(void);
/* NULL if NVML is missing or does not know the device. Corrects the prefix of a MIG instance's UUID. */
void *nvml_device(char *uuid);
/* Leaves the text as it is if NVML is missing. */
void nvml_driver_version(char *text, unsigned room);
/* What this process holds, or -1. Needs a context on the device to be current. */
int64_t nvml_process_bytes(void *device, bool *shared);
