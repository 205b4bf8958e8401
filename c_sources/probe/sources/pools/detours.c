#include "detours.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../../track.h"

enum { MAX_CALLERS = 256 };

static const struct detour *const LISTS[] = {TORCH_DETOURS, RMM_DETOURS, OPENACC_DETOURS};
#define EACH_DETOUR(detour) \
    for (size_t list = 0; list < COUNT_OF(LISTS); list++) \
        for (const struct detour *detour = LISTS[list]; detour->library; detour++)

struct extent {
    uintptr_t start, end;
};

static struct caller {
    char *path;
    uintptr_t base;
    const ElfW(Dyn) *dynamic;
    struct extent code, read_only;
} callers[MAX_CALLERS];
static int caller_count;

static bool within(struct extent range, uintptr_t address)
{
    return range.start <= address && address < range.end;
}

static bool starts_with(const char *text, const char *prefix)
{
    return !strncmp(text, prefix, strlen(prefix));
}

static uintptr_t tagged(const struct caller *caller, int tag)
{
    const ElfW(Dyn) *entry = caller->dynamic;
    while (entry->d_tag && entry->d_tag != tag)
        entry++;
    return entry->d_tag ? entry->d_un.d_ptr : 0;
}

static bool applies(const struct detour *detour, const struct caller *caller)
{
    for (const ElfW(Dyn) *entry = caller->dynamic; detour->with_dependents && entry->d_tag; entry++) {
        if (entry->d_tag != DT_NEEDED)
            continue;
        if (starts_with((const char *)tagged(caller, DT_STRTAB) + entry->d_un.d_val, detour->library))
            return true;
    }
    return starts_with(basename(caller->path), detour->library);
}

static struct caller describe(const struct dl_phdr_info *module)
{
    struct caller caller = {.path = (char *)module->dlpi_name, .base = module->dlpi_addr};
    uintptr_t whole_pages = -(uintptr_t)getpagesize();
    for (const ElfW(Phdr) *segment = module->dlpi_phdr; segment < module->dlpi_phdr + module->dlpi_phnum; segment++) {
        struct extent range = {caller.base + segment->p_vaddr, caller.base + segment->p_vaddr + segment->p_memsz};
        if (segment->p_type == PT_DYNAMIC && segment->p_flags & PF_W) /* only then has the loader set its addresses */
            caller.dynamic = (const ElfW(Dyn) *)range.start;
        if (segment->p_type == PT_GNU_RELRO)
            caller.read_only = (struct extent){range.start & whole_pages, range.end & whole_pages};
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
            caller.code = (struct extent){caller.code.start ?: range.start, range.end};
    }
    return caller;
}

static int note_if_caller(struct dl_phdr_info *module, size_t size, void *data)
{
    (void)size, (void)data;
    struct caller caller = describe(module);
    bool is_wanted = false;
    EACH_DETOUR(detour)
        is_wanted |= caller.dynamic && applies(detour, &caller);
    for (int i = 0; i < caller_count; i++)
        is_wanted &= callers[i].dynamic != caller.dynamic;
    if (is_wanted && caller_count < MAX_CALLERS && (caller.path = strdup(caller.path)))
        callers[caller_count++] = caller;
    return 0;
}

/* A slot that has not been used yet leads back into the caller, which then asks the loader. */
static void divert(const struct detour *detour, const struct caller *caller, void *library, const char *name, void **slot)
{
    void **known = detour->original, *original = within(caller->code, (uintptr_t)*slot) ? dlsym(library, name) : *slot;
    if (!original || (*known && *known != original))
        return;
    void *page = (void *)((uintptr_t)slot & -(uintptr_t)getpagesize());
    bool is_read_only = within(caller->read_only, (uintptr_t)slot);
    if (is_read_only && mprotect(page, 1, PROT_READ | PROT_WRITE))
        return;
    STORE(*known, original);
    STORE(*slot, detour->replacement);
    if (is_read_only)
        mprotect(page, 1, PROT_READ);
}

static bool is_import(const ElfW(Rela) *relocation)
{
    unsigned type = ELF64_R_TYPE(relocation->r_info);
    return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_AARCH64_JUMP_SLOT ||
           type == R_AARCH64_GLOB_DAT;
}

static void divert_table(const struct detour *detour, const struct caller *caller, void *library, int table, int size)
{
    const ElfW(Rela) *relocation = (const ElfW(Rela) *)tagged(caller, table);
    const ElfW(Sym) *symbols = (const ElfW(Sym) *)tagged(caller, DT_SYMTAB);
    const char *names = (const char *)tagged(caller, DT_STRTAB);
    size_t plain = strcspn(detour->symbol, "*?[");
    for (size_t left = tagged(caller, size) / sizeof *relocation; left; left--, relocation++) {
        const char *name = is_import(relocation) ? names + symbols[ELF64_R_SYM(relocation->r_info)].st_name : "";
        if (!strncmp(name, detour->symbol, plain) && !fnmatch(detour->symbol, name, 0))
            divert(detour, caller, library, name, (void **)(caller->base + relocation->r_offset));
    }
}

/* Opening it waits for a thread that may still be loading it, and keeps it loaded. */
static void divert_all(const struct caller *caller)
{
    void *library = dlopen(*caller->path ? caller->path : NULL, RTLD_LAZY | RTLD_NOLOAD);
    EACH_DETOUR(detour) {
        if (library && applies(detour, caller)) {
            divert_table(detour, caller, library, DT_JMPREL, DT_PLTRELSZ);
            divert_table(detour, caller, library, DT_RELA, DT_RELASZ);
        }
    }
    dlerror();
}

static int count_loads(struct dl_phdr_info *module, size_t size, void *loads)
{
    (void)size;
    *(uint64_t *)loads = module->dlpi_adds;
    return 1;
}

/* No thread waits for another here: that one may be waiting for the loader's lock, which this one may hold. */
RARE void detours_update(void)
{
    static uint64_t loads_seen;
    static bool busy;
    if (!track_recording() || scratch->ledger_only || __atomic_exchange_n(&busy, true, __ATOMIC_ACQUIRE))
        return;
    uint64_t loads = 0;
    dl_iterate_phdr(count_loads, &loads);
    int first_new = caller_count;
    if (loads != loads_seen)
        dl_iterate_phdr(note_if_caller, NULL);
    loads_seen = loads;
    for (int i = first_new; i < caller_count; i++)
        divert_all(&callers[i]);
    STORE(busy, false);
}
