/* Each loaded module's import slot for cuptiSubscribe is pointed at a function that unsubscribes
 * the probe and then makes the real call. LD_PRELOAD could do the same, but it breaks programs
 * built with AddressSanitizer, and cannot name a path that has a space in it. */
#include "yield.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../../track.h"

typedef int subscribe_call(void *, void *, void *, void *);

static void (*before_subscribing)(void);
static subscribe_call *real[2];

static int subscribe(void *subscriber, void *callback, void *data, void *unused)
{
    before_subscribing();
    return real[0](subscriber, callback, data, unused);
}

static int subscribe_v2(void *subscriber, void *callback, void *data, void *parameters)
{
    before_subscribing();
    return real[1](subscriber, callback, data, parameters);
}

static bool read_only(const struct dl_phdr_info *module, uintptr_t page)
{
    uintptr_t mask = ~((uintptr_t)getpagesize() - 1);
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        uintptr_t start = module->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_GNU_RELRO)
            return page >= (start & mask) && page < ((start + segment->p_memsz) & mask);
    }
    return false;
}

/* The slot holds the function, or the stub that resolves it: either can be called. */
static void redirect(const struct dl_phdr_info *module, subscribe_call **slot, int version)
{
    size_t size = (size_t)getpagesize();
    uintptr_t page = (uintptr_t)slot & ~(size - 1);
    bool guarded = read_only(module, page);
    if (!*slot || (guarded && mprotect((void *)page, size, PROT_READ | PROT_WRITE)))
        return;
    if (!real[version])
        real[version] = *slot;
    *slot = version ? subscribe_v2 : subscribe;
    if (guarded)
        mprotect((void *)page, size, PROT_READ);
}

static void search(const struct dl_phdr_info *module, const uintptr_t *tags, int table, int size)
{
    const ElfW(Rela) *relocations = (const void *)tags[table];
    const ElfW(Sym) *symbols = (const void *)tags[DT_SYMTAB];
    size_t first = table == DT_RELA ? tags[DT_NUM] : 0; /* relative ones come first, and have no name */
    for (size_t i = first; relocations && i < tags[size] / sizeof *relocations; i++) {
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
        if (symbol->st_shndx != SHN_UNDEF)
            continue;
        const char *name = (const char *)tags[DT_STRTAB] + symbol->st_name;
        bool second = !strcmp(name, "cuptiSubscribe_v2");
        if (second || !strcmp(name, "cuptiSubscribe"))
            redirect(module, (subscribe_call **)(module->dlpi_addr + relocations[i].r_offset), second);
    }
}

static int visit(struct dl_phdr_info *module, size_t size, void *data)
{
    (void)size, (void)data;
    uintptr_t tags[DT_NUM + 1] = {0}; /* the last one holds DT_RELACOUNT */
    for (int i = 0; i < module->dlpi_phnum; i++) {
        if (module->dlpi_phdr[i].p_type != PT_DYNAMIC)
            continue;
        for (const ElfW(Dyn) *d = (const void *)(module->dlpi_addr + module->dlpi_phdr[i].p_vaddr); d->d_tag; d++)
            if (d->d_tag < DT_NUM || d->d_tag == DT_RELACOUNT)
                tags[d->d_tag < DT_NUM ? d->d_tag : DT_NUM] = d->d_un.d_val;
    }
    /* The loader makes these addresses absolute, except in the vDSO, which imports nothing. */
    if (tags[DT_SYMTAB] <= module->dlpi_addr || tags[DT_STRTAB] <= module->dlpi_addr)
        return 0;
    search(module, tags, DT_JMPREL, DT_PLTRELSZ);
    search(module, tags, DT_RELA, DT_RELASZ);
    return 0;
}

void yield_to_subscribers(void (*step_aside)(void))
{
    before_subscribing = step_aside;
    dl_iterate_phdr(visit, NULL);
}
