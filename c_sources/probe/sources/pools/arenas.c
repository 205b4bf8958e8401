/* The parts of AMReX's arenas and Umpire's pools. Each is a class behind a virtual interface, which is all that they
 * offer a tool. One may be built on another, and then only the outermost call is the program's. */
#include "methods.h"
#include "pool.h"

static const struct kind PINNED_REGION = {"region", KEYS_REGIONS, ON_HOST};

struct library {
    struct pool_source on_device, on_host;
};

#define LIBRARY(name, part) {{name, part, &REGION, NULL}, {name, part, &PINNED_REGION, NULL}}
static struct library amrex = LIBRARY("AMReX", "Arena::alloc"), umpire = LIBRARY("Umpire", "Allocator::allocate");

static __thread int depth;

static void leave(const bool *unused)
{
    (void)unused;
    depth--;
}

/* An allocation may throw, so the depth is restored by a cleanup. */
#define ENTER(is_outermost) __attribute__((cleanup(leave))) bool is_outermost = !depth++

/* The same classes also manage plain host memory, which lies in no block of the driver's. */
static void note_allocated(struct library *library, void *address, size_t bytes)
{
    const struct entry *block = bytes && track_recording() ? track_at((uintptr_t)address) : NULL;
    if (!block || !pool_open(&library->on_host) || !pool_open(&library->on_device))
        return;
    const struct pool_source *source = block->traits & ON_HOST ? &library->on_host : &library->on_device;
    pool_allocated(source, pool_site(source), (uintptr_t)address, (uintptr_t)address, (int64_t)bytes);
}

static void note_freed(struct library *library, void *address)
{
    if (LOAD(library->on_device.pool) && pool_open(&library->on_device))
        pool_freed(&library->on_device, (uintptr_t)address);
}

static void resized(void *address, size_t bytes)
{
    struct entry *region = track_recording() ? track_find(REGION, (uintptr_t)address) : NULL;
    if (region)
        pool_resized(region, (int64_t)bytes);
}

/* AMReX's `free` takes no size, and ignores the one that it is passed here. */
#define ALLOCATOR(name, library) \
    static void *(*name##_allocate)(void *, size_t); \
    static void (*name##_free)(void *, void *, size_t); \
    static void *on_##name##_allocate(void *self, size_t bytes) \
    { \
        ENTER(is_outermost); \
        void *address = name##_allocate(self, bytes); \
        if (is_outermost && LOAD(name##_free)) \
            note_allocated(&library, address, bytes); \
        return address; \
    } \
    static void on_##name##_free(void *self, void *address, size_t bytes) \
    { \
        ENTER(is_outermost); \
        if (is_outermost) \
            note_freed(&library, address); \
        name##_free(self, address, bytes); \
    }

ALLOCATOR(coalescing, amrex)
ALLOCATOR(quick, umpire)
ALLOCATOR(list, umpire)
ALLOCATOR(fixed, umpire)
ALLOCATOR(mixed, umpire)

struct extension {
    void *address;
    size_t bytes;
};

static struct extension (*real_extend)(void *, void *, size_t, size_t);
static void *(*real_shrink)(void *, void *, size_t);

/* Where these two cannot work in place, they return a new part, and the caller frees the old one. */
static struct extension on_extend(void *self, void *old, size_t least, size_t most)
{
    ENTER(is_outermost);
    struct extension result = real_extend(self, old, least, most);
    if (is_outermost && old && result.address == old)
        resized(old, result.bytes);
    else if (is_outermost)
        note_allocated(&amrex, result.address, result.bytes);
    return result;
}

static void *on_shrink(void *self, void *old, size_t bytes)
{
    ENTER(is_outermost);
    void *address = real_shrink(self, old, bytes);
    if (is_outermost && old && address == old)
        resized(old, bytes);
    else if (is_outermost)
        note_allocated(&amrex, address, bytes);
    return address;
}

#define AMREX(class, function, replacement, original) \
    {"_ZTVN5amrex" class "E", "_ZN5amrex" class function, replacement, &original}
#define UMPIRE(class, name) \
    {"_ZTVN6umpire8strategy" class "E", "_ZN6umpire8strategy" class "10deallocateEPvm", on_##name##_free, &name##_free}, \
    {"_ZTVN6umpire8strategy" class "E", "_ZN6umpire8strategy" class "8allocateEm", on_##name##_allocate, &name##_allocate}

const struct method ARENA_METHODS[] = {
    AMREX("6CArena", "4freeEPv", on_coalescing_free, coalescing_free),
    AMREX("6CArena", "5allocEm", on_coalescing_allocate, coalescing_allocate),
    AMREX("6CArena", "14alloc_in_placeEPvmm", on_extend, real_extend),
    AMREX("6CArena", "15shrink_in_placeEPvm", on_shrink, real_shrink),
    UMPIRE("9QuickPool", quick),
    UMPIRE("15DynamicPoolList", list),
    UMPIRE("9FixedPool", fixed),
    UMPIRE("9MixedPool", mixed),
    {0},
};
