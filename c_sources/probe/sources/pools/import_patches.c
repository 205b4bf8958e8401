#include "import_patches.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

#include "../../track.h"

enum { MAX_CALLERS = 256 };

struct extent {
    uintptr_t start, end;
};

static struct caller {
    char *path;
    uintptr_t base;
    const ElfW(Dyn) * dynamic;
    struct extent code;
    const struct patch *lists[PATCH_LISTS]; /* those that apply to it; the others are NULL */
} callers[MAX_CALLERS];
static int caller_count;

static bool within(struct extent range, uintptr_t address)
{
    return range.start <= address && address < range.end;
}

static bool matches(const char *text, const char *pattern)
{
    return !fnmatch(pattern, text, FNM_EXTMATCH);
}

static uintptr_t tagged(const struct caller *caller, int tag)
{
    const ElfW(Dyn) *entry = caller->dynamic;
    while (entry->d_tag && entry->d_tag != tag)
        entry++;
    return entry->d_tag ? entry->d_un.d_ptr : 0;
}

static bool applies(const struct patch *patch, const struct caller *caller)
{
    for (const ElfW(Dyn) *entry = caller->dynamic; patch->with_dependents && entry->d_tag; entry++) {
        if (entry->d_tag != DT_NEEDED)
            continue;
        if (matches((const char *)tagged(caller, DT_STRTAB) + entry->d_un.d_val, patch->library))
            return true;
    }
    return matches(basename(caller->path), patch->library);
}

static struct caller describe(const struct dl_phdr_info *module)
{
    struct caller caller = {.path = (char *)module->dlpi_name, .base = module->dlpi_addr};
    for (const ElfW(Phdr) *segment = module->dlpi_phdr; segment < module->dlpi_phdr + module->dlpi_phnum; segment++) {
        struct extent range = {caller.base + segment->p_vaddr, caller.base + segment->p_vaddr + segment->p_memsz};
        if (segment->p_type == PT_DYNAMIC && segment->p_flags & PF_W) /* only then has the loader set its addresses */
            caller.dynamic = (const ElfW(Dyn) *)range.start;
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
            caller.code = (struct extent){caller.code.start ?: range.start, range.end};
    }
    return caller;
}

static bool is_known(const struct caller *caller)
{
    for (int i = 0; i < caller_count; i++)
        if (callers[i].dynamic == caller->dynamic)
            return true;
    return false;
}

static int note_if_caller(struct dl_phdr_info *module, size_t size, void *plan)
{
    (void)size;
    const struct patch *const *lists = ((const struct patch_plan *)plan)->lists;
    struct caller caller = describe(module);
    bool is_the_probe = within(caller.code, (uintptr_t)note_if_caller), is_wanted = false;
    if (!caller.dynamic || is_the_probe || is_known(&caller) || caller_count == MAX_CALLERS)
        return 0;
    for (size_t list = 0; list < PATCH_LISTS; list++) {
        for (const struct patch *patch = lists[list]; patch->library && !caller.lists[list]; patch++)
            caller.lists[list] = applies(patch, &caller) ? lists[list] : NULL;
        is_wanted |= caller.lists[list] != NULL;
    }
    if (is_wanted && (caller.path = strdup(caller.path))) {
        callers[caller_count] = caller;
        ADD(caller_count, 1);
    }
    return 0;
}

bool patches_apply_at(const struct patch *list, uintptr_t code)
{
    for (const struct caller *caller = callers; caller < callers + LOAD(caller_count); caller++)
        for (size_t i = 0; within(caller->code, code) && i < PATCH_LISTS; i++)
            if (caller->lists[i] == list)
                return true;
    return false;
}

/* A slot that has not been used yet leads back into the caller, which then asks the loader. */
static void divert(const struct patch *patch, const struct caller *caller, void *library, const char *name, void **slot)
{
    void **known = patch->original;
    if (known) {
        void *original = within(caller->code, (uintptr_t)*slot) ? dlsym(library, name) : *slot;
        if (!original || (*known && *known != original))
            return;
        STORE(*known, original);
    }
    slot_overwrite(slot, patch->replacement);
}

static bool is_import(const ElfW(Rela) * relocation)
{
    unsigned type = ELF64_R_TYPE(relocation->r_info);
    return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_AARCH64_JUMP_SLOT ||
           type == R_AARCH64_GLOB_DAT;
}

static void divert_table(const struct patch *patch, const struct caller *caller, void *library, int table, int size)
{
    const ElfW(Rela) *relocation = (const ElfW(Rela) *)tagged(caller, table);
    const ElfW(Sym) *symbols = (const ElfW(Sym) *)tagged(caller, DT_SYMTAB);
    const char *names = (const char *)tagged(caller, DT_STRTAB);
    size_t plain = strcspn(patch->symbol, "*?[");
    const ElfW(Rela) *end = relocation + tagged(caller, size) / sizeof *relocation;
    size_t nameless = table == DT_RELA ? tagged(caller, DT_RELACOUNT) : 0;
    for (relocation += nameless; relocation < end; relocation++) {
        const char *name = is_import(relocation) ? names + symbols[ELF64_R_SYM(relocation->r_info)].st_name : "";
        if (!strncmp(name, patch->symbol, plain) && matches(name, patch->symbol))
            divert(patch, caller, library, name, (void **)(caller->base + relocation->r_offset));
    }
}

/* Opening it waits for a thread that may still be loading it, and keeps it loaded. */
static void divert_all(const struct patch_plan *plan, const struct caller *caller)
{
    void *library = dlopen(*caller->path ? caller->path : NULL, RTLD_LAZY | RTLD_NOLOAD);
    for (size_t list = 0; library && list < PATCH_LISTS; list++) {
        for (const struct patch *patch = caller->lists[list]; patch && patch->library; patch++) {
            if (!applies(patch, caller))
                continue;
            divert_table(patch, caller, library, DT_JMPREL, DT_PLTRELSZ);
            divert_table(patch, caller, library, DT_RELA, DT_RELASZ);
        }
    }
    if (library)
        plan->patched(basename(caller->path), library);
    dlerror();
}

static int count_loads(struct dl_phdr_info *module, size_t size, void *loads)
{
    (void)size;
    *(uint64_t *)loads = module->dlpi_adds;
    return 1;
}

/* No thread waits for another here: that one may be waiting for the loader's lock, which this one may hold. */
void patches_update(const struct patch_plan *plan)
{
    static uint64_t loads_seen;
    static bool busy;
    if (!track_recording() || scratch->unmetered || __atomic_exchange_n(&busy, true, __ATOMIC_ACQUIRE))
        return;
    uint64_t loads = 0;
    dl_iterate_phdr(count_loads, &loads);
    int first_new = caller_count;
    if (loads != loads_seen) {
        dl_iterate_phdr(note_if_caller, (void *)plan);
        methods_divert(plan->methods);
    }
    loads_seen = loads;
    for (int i = first_new; i < caller_count; i++)
        divert_all(plan, &callers[i]);
    STORE(busy, false);
}
