/* What CUDA's libraries take from the C heap, charged to the call by which the program entered them.
 *
 * A compiler calls malloc millions of times, so small requests are sampled, as heap profilers do. One is chosen with
 * a chance in proportion to its size, and then stands for all that were not. Large requests are counted exactly. */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

#include "driver/driver.h"
#include "pools/import_patches.h"

enum {
    LEAST_WEIGHT = 16 << 10,
    SAMPLES = 2048,   /* a thread's samples weigh this share of its small requests so far, which bounds their cost */
    BOOKKEEPING = 16, /* what the allocator adds to each request */
    FILTER_SLOTS = 1 << 16,
};

static const struct kind SAMPLE = {"host-heap", KEYS_HEAP, ON_HOST | UNLISTED};

/* How many sampled addresses fall into each slot. Most calls of `free` need look no further. */
static uint16_t filter[FILTER_SLOTS];

static uint16_t *slot_of(uintptr_t address)
{
    return &filter[(mix(0, address) >> 32) % FILTER_SLOTS];
}

static struct entry *take(uintptr_t address)
{
    return address && LOAD(*slot_of(address)) && track_recording() ? track_take(SAMPLE, address) : NULL;
}

static void forget(struct entry *sample)
{
    if (!sample)
        return;
    ADD(*slot_of(sample->key), -1);
    track_level(track_site_of(sample), -sample->bytes);
    track_freed(sample);
}

static bool is_in_cuda(uintptr_t code)
{
    return patches_apply_at(HEAP_PATCHES, code);
}

static void remember(uintptr_t address, int64_t weight)
{
    int saved_errno = errno;
    struct request request = {call_in_progress ?: "malloc", "", NULL, SAMPLE, DEVICE_UNKNOWN};
    struct site *site = track_callers_site(&request, is_in_cuda);
    if (track_allocated(site, SAMPLE, (struct entry){.key = address, .bytes = weight})) {
        ADD(*slot_of(address), 1);
        track_level(site, weight);
    }
    errno = saved_errno;
}

static void *note_allocated(void *block, size_t bytes)
{
    static __thread struct {
        uint64_t requests, bytes;
    } asked;
    if (!block)
        return NULL;
    forget(take((uintptr_t)block)); /* another library may have freed it */
    bytes += BOOKKEEPING;
    asked.bytes += bytes < LEAST_WEIGHT ? bytes : LEAST_WEIGHT;
    uint64_t weight = asked.bytes / SAMPLES > LEAST_WEIGHT ? asked.bytes / SAMPLES : LEAST_WEIGHT;
    uint64_t chance = mix(mix((uintptr_t)&asked, ++asked.requests), 0);
    if (chance % weight < bytes && track_recording())
        remember((uintptr_t)block, (int64_t)(bytes > weight ? bytes : weight));
    return block;
}

static void *on_malloc(size_t bytes)
{
    return note_allocated(malloc(bytes), bytes);
}

static void *on_calloc(size_t count, size_t bytes)
{
    return note_allocated(calloc(count, bytes), count * bytes);
}

static void *on_realloc(void *old, size_t bytes)
{
    struct entry *sample = take((uintptr_t)old);
    void *block = realloc(old, bytes);
    if (sample && bytes && !block)
        track_put_back(sample);
    else
        forget(sample);
    return note_allocated(block, bytes);
}

static void *on_aligned_alloc(size_t alignment, size_t bytes)
{
    return note_allocated(aligned_alloc(alignment, bytes), bytes);
}

static void *on_memalign(size_t alignment, size_t bytes)
{
    return note_allocated(memalign(alignment, bytes), bytes);
}

static int on_posix_memalign(void **block, size_t alignment, size_t bytes)
{
    int error = posix_memalign(block, alignment, bytes);
    note_allocated(error ? NULL : *block, bytes);
    return error;
}

static void on_free(void *block)
{
    forget(take((uintptr_t)block));
    free(block);
}

#define CUDA_LIBRARIES \
    "lib@(cuda|cudart|nvidia-nvvm*|nvidia-ptxjitcompiler|nvidia-gpucomp|nvrtc|nvJitLink|nccl|cublas*|cudnn*|cufft*|" \
    "curand|cusolver*|cusparse*|cutensor*|nvjpeg|npp*)?(-*).so*"

/* `free` comes first, so that no block is counted whose release could be missed. */
const struct patch HEAP_PATCHES[] = {
    {CUDA_LIBRARIES, false, "free", on_free, NULL},
    {CUDA_LIBRARIES, false, "realloc", on_realloc, NULL},
    {CUDA_LIBRARIES, false, "malloc", on_malloc, NULL},
    {CUDA_LIBRARIES, false, "calloc", on_calloc, NULL},
    {CUDA_LIBRARIES, false, "aligned_alloc", on_aligned_alloc, NULL},
    {CUDA_LIBRARIES, false, "memalign", on_memalign, NULL},
    {CUDA_LIBRARIES, false, "posix_memalign", on_posix_memalign, NULL},
    {0},
};
