/* PyTorch's pinned tensors. Their allocator tells nobody, so its `allocate` is replaced in its table of virtual
 * functions, and each block that it hands out is given a deleter of ours. */
#include <dlfcn.h>

#include "import_patches.h"
#include "methods.h"
#include "pool.h"
#include "torch.h"

enum { DEVICE_CUDA = 1, ALLOCATE = 2 }; /* in c10::Allocator, it follows the two destructors */

static const struct patch *torch_patches; /* by which its libraries are known */

/* c10::DataPtr */
struct data_pointer {
    void *data;
    void (*deleter)(void *context);
    void *context;
    int64_t device;
};

static const struct kind PINNED = {"tensor", KEYS_TENSORS, ON_HOST};
/* The deleter is given only the context, so that is a second key. */
static const struct kind CONTEXT = {"", KEYS_PINNED, UNLISTED};
static struct pool_source source = {"PyTorch", "pinned tensor", &PINNED, NULL};

static struct data_pointer (*real_allocate)(void *allocator, size_t bytes);
static void (*real_delete)(void *context);

static void on_delete(void *context)
{
    struct entry *alias = pool_open(&source) ? track_take(CONTEXT, (uintptr_t)context) : NULL;
    if (alias) {
        pool_freed(&source, (uintptr_t)alias->notes);
        track_freed(alias);
    }
    real_delete(context);
}

/* Nothing is written to a structure that is not laid out as expected. */
static bool is_as_expected(const struct data_pointer *pointer)
{
    const struct entry *block = track_at((uintptr_t)pointer->data);
    if (!block || !(block->traits & ON_HOST))
        return false;
    if (!LOAD(real_delete) && patches_apply_at(torch_patches, (uintptr_t)pointer->deleter))
        STORE(real_delete, pointer->deleter);
    return pointer->deleter && pointer->deleter == LOAD(real_delete);
}

static struct data_pointer on_allocate(void *allocator, size_t bytes)
{
    struct data_pointer pointer = real_allocate(allocator, bytes);
    if (!bytes || !track_recording() || !is_as_expected(&pointer) || !pool_open(&source))
        return pointer;
    struct site *site = pool_site(&source);
    pool_allocated(&source, site, (uintptr_t)pointer.data, (uintptr_t)pointer.data, (int64_t)bytes);
    track_allocated(site, CONTEXT, (struct entry){.key = (uintptr_t)pointer.context, .notes = pointer.data});
    pointer.deleter = on_delete;
    return pointer;
}

/* The second getter is that of releases before 2.8. */
void torch_watch_pinned(void *library, const struct patch *patches)
{
    torch_patches = patches;
    void ***(*allocator_for)(int8_t) = dlsym(library, "_ZN2at16getHostAllocatorEN3c1010DeviceTypeE");
    void ***(*only_allocator)(void) = dlsym(library, "_ZN2at4cuda23getCachingHostAllocatorEv");
    void ***allocator = allocator_for ? allocator_for(DEVICE_CUDA) : only_allocator ? only_allocator() : NULL;
    if (!allocator || real_allocate)
        return;
    STORE(real_allocate, (*allocator)[ALLOCATE]);
    slot_overwrite(&(*allocator)[ALLOCATE], on_allocate);
}
