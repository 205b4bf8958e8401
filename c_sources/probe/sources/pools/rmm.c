/* The buffers in RMM's pool and arena resources, where those are compiled into librmm.so. RMM keeps
 * no count of them, so the check is that each release matches an allocation. */
#include "import_patches.h"
#include "pool.h"

static struct pool_source source = {"RMM", "buffer", &TENSOR, NULL};

static void note_allocated(void *address, size_t bytes)
{
    if (address && pool_open(&source))
        pool_allocated(&source, pool_site(&source), (uintptr_t)address, (uintptr_t)address, (int64_t)bytes);
}

static void note_freed(void *address)
{
    if (address && pool_open(&source) && !pool_freed(&source, (uintptr_t)address))
        pool_warning(&source, WARNING_EVENTS);
}

static void *(*real_allocate)(void *, void *, size_t, size_t);
static void (*real_deallocate)(void *, void *, void *, size_t, size_t);

static void *on_allocate(void *arena, void *stream, size_t bytes, size_t alignment)
{
    void *address = real_allocate(arena, stream, bytes, alignment);
    note_allocated(address, bytes);
    return address;
}

static void on_deallocate(void *arena, void *stream, void *address, size_t bytes, size_t alignment)
{
    note_freed(address);
    real_deallocate(arena, stream, address, bytes, alignment);
}

/* These return structures of RMM's own. Only on x86-64 can those be passed on without knowing their size. */
#ifdef __x86_64__
static void *(*real_split)(void *, void *, void *const *, size_t), *(*real_free)(void *, void *, void *, size_t);

static void *on_split(void *result, void *pool, void *const *block, size_t bytes)
{
    note_allocated(*block, bytes);
    return real_split(result, pool, block, bytes);
}

static void *on_free(void *result, void *pool, void *address, size_t bytes)
{
    note_freed(address);
    return real_free(result, pool, address, bytes);
}
#endif

const struct patch RMM_PATCHES[] = {
#ifdef __x86_64__
    {"librmm.so*", true, "_ZN3rmm*25pool_memory_resource_impl19allocate_from_blockERKNS?_5blockEm", on_split,
     &real_split},
    {"librmm.so*", true, "_ZN3rmm*25pool_memory_resource_impl10free_blockEPvm", on_free, &real_free},
#endif
    {"librmm.so*", true, "_ZN3rmm*26arena_memory_resource_impl8allocateEN4cuda*10stream_refEmm", on_allocate,
     &real_allocate},
    {"librmm.so*", true, "_ZN3rmm*26arena_memory_resource_impl10deallocateEN4cuda*10stream_refEPvmm", on_deallocate,
     &real_deallocate},
    {0},
};
