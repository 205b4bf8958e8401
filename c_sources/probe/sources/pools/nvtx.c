/* The regions of a program's own arenas, where it announces them with NVTX's memory calls. The
 * declarations follow nvToolsExtMem.h. A region's handle is its address. */
#include "../driver/driver.h"
#include "pool.h"

enum { HEAP_REGISTER, HEAP_UNREGISTER, HEAP_RESET, REGISTER, RESIZE, UNREGISTER, NAME };
enum { SUBALLOCATOR = 1, VIRTUAL_ADDRESS = 1, ASCII = 1 };

struct span {
    size_t bytes;
    uintptr_t address;
};

struct heap {
    uint32_t versions, reserved, usage, type;
    size_t span_size;
    const struct span *span;
};

struct list {
    size_t count, stride;
    const char *elements;
};

struct registration {
    uint32_t versions, type;
    uintptr_t heap;
    struct list spans;
    uintptr_t *handles;
};

struct batch {
    uint32_t versions, type;
    struct list list;
};

struct name {
    uint32_t reference_type, type;
    uintptr_t region;
    const char *text;
};

#define EACH(type, element, list) \
    for (const type *element = (const type *)(list).elements; \
         (const char *)element < (list).elements + (list).count * (list).stride; \
         element = (const type *)((const char *)element + (list).stride))

/* The process-wide heap is 0. Its regions only describe the driver's own blocks, and are ignored too. */
enum { IGNORED_HEAP = 1 };

static struct pool_source source = {"NVTX", "nvtxMemRegionsRegister", &REGION, NULL};

/* A heap's handle is a serial number, which its regions bear in place of a context. */
static uintptr_t on_heap(void *domain, const struct heap *heap)
{
    (void)domain;
    static uintptr_t last = IGNORED_HEAP;
    handle_t base;
    size_t bytes;
    bool is_arena = heap && heap->usage == SUBALLOCATOR && heap->type == VIRTUAL_ADDRESS && heap->span;
    bool is_the_drivers = is_arena && DRIVER(cuMemGetAddressRange_v2, &base, &bytes, heap->span->address);
    return is_the_drivers && pool_open(&source) ? ADD(last, 1) : IGNORED_HEAP;
}

static bool is_in_heap(struct entry *region, void *heap)
{
    return region->context == (uintptr_t)heap;
}

static void on_heap_emptied(void *domain, void *heap)
{
    (void)domain;
    bool is_ours = (uintptr_t)heap > IGNORED_HEAP && pool_open(&source);
    for (struct entry *next = is_ours ? track_take_each(KEYS_REGIONS, is_in_heap, heap) : NULL, *region;
         (region = next);) {
        next = region->next;
        track_freed(region);
    }
}

static void on_register(void *domain, const struct registration *batch)
{
    (void)domain;
    if (!batch || batch->type != VIRTUAL_ADDRESS)
        return;
    bool is_ours = batch->heap > IGNORED_HEAP && pool_open(&source);
    struct site *site = is_ours ? pool_site(&source) : NULL;
    uintptr_t *handle = batch->handles;
    EACH(struct span, span, batch->spans)
    {
        if (handle)
            *handle++ = span->address;
        if (!site || !span->bytes)
            continue;
        struct entry *region = pool_allocated(&source, site, span->address, span->address, (int64_t)span->bytes);
        if (region)
            STORE(region->context, batch->heap);
    }
}

static struct entry *region_at(uintptr_t address)
{
    return LOAD(source.pool) && pool_open(&source) ? track_find(REGION, address) : NULL;
}

static void on_resize(void *domain, const struct batch *batch)
{
    (void)domain;
    EACH(struct span, span, batch->list)
    {
        struct entry *region = region_at(span->address);
        if (region)
            pool_resized(region, (int64_t)span->bytes);
    }
}

static void on_unregister(void *domain, const struct batch *batch)
{
    (void)domain;
    EACH(uintptr_t, address, batch->list)
    if (region_at(*address))
        pool_freed(&source, *address);
}

static void on_name(void *domain, const struct batch *batch)
{
    (void)domain;
    EACH(struct name, name, batch->list)
    {
        struct entry *region = name->type == ASCII && name->text ? region_at(name->region) : NULL;
        if (region)
            track_label(region, name->text);
    }
}

struct module {
    uint16_t versions_and_ids[4];
    size_t segment_count;
    struct {
        size_t id, slot_count;
        void **slots;
    } *segments;
};

EXPORTED int leakcov_nvtx_memory(const struct module *module)
{
    void *const calls[] = {[HEAP_REGISTER] = on_heap,
                           [HEAP_UNREGISTER] = on_heap_emptied,
                           [HEAP_RESET] = on_heap_emptied,
                           [REGISTER] = on_register,
                           [RESIZE] = on_resize,
                           [UNREGISTER] = on_unregister,
                           [NAME] = on_name};
    if (!module->segment_count || module->segments->slot_count < COUNT_OF(calls))
        return 0;
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        module->segments->slots[i] = calls[i];
    return 1;
}
