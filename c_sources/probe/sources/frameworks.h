#pragma once

/* Hooks the libraries that were loaded since the last call. It takes the loader's lock. */
void frameworks_patch(void);
