/* Each Kokkos View is a block of the driver's, which the capture has already. Kokkos adds its label. */
#include "../driver/kinds.h"
#include "pool.h"

EXPORTED void leakcov_kokkos(const char *label, const void *address)
{
    struct entry *block = track_recording() ? track_find(KINDS[KIND_DEVICE], (uintptr_t)address) : NULL;
    if (block && label)
        track_label(block, label);
}
