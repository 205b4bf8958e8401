#include "imports.h"

#include <sys/mman.h>

#include "bare.h"

static size_t dynamic_value(const struct link_map *object, ElfW(Sxword) tag)
{
    for (const ElfW(Dyn) *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The loader may or may not have added the object's base already. */
static const void *dynamic_table(const struct link_map *object, ElfW(Sxword) tag)
{
    size_t value = dynamic_value(object, tag);
    return value ? (const char *)value + (value < object->l_addr ? object->l_addr : 0) : NULL;
}

static void **slot_among(const struct link_map *object, const char *name, ElfW(Sxword) table, ElfW(Sxword) size,
                         size_t first)
{
    const ElfW(Rela) *imports = dynamic_table(object, table);
    const ElfW(Sym) *symbols = dynamic_table(object, DT_SYMTAB);
    const char *names = dynamic_table(object, DT_STRTAB);
    size_t count = imports && symbols && names ? dynamic_value(object, size) / sizeof *imports : 0;
    for (size_t i = first; i < count; i++) {
        int type = ELF64_R_TYPE(imports[i].r_info);
        bool is_slot = type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_AARCH64_JUMP_SLOT ||
                       type == R_AARCH64_GLOB_DAT;
        if (is_slot && is(names + symbols[ELF64_R_SYM(imports[i].r_info)].st_name, name))
            return (void **)(object->l_addr + imports[i].r_offset);
    }
    return NULL;
}

/* Calls go through the second table where anything takes the function's address, as CUDA's static runtime does. */
void **import_slot(const struct link_map *object, const char *name)
{
    return slot_among(object, name, DT_JMPREL, DT_PLTRELSZ, 0)
               ?: slot_among(object, name, DT_RELA, DT_RELASZ, dynamic_value(object, DT_RELACOUNT));
}

/* The kernel does the writing, and so says whether it was allowed. */
static long write_through_pipe(void **slot, void *function)
{
    int ends[2];
    long status = system_call(SYS_pipe2, (long)ends, O_CLOEXEC, 0);
    if (status < 0)
        return status;
    system_call(SYS_write, ends[1], (long)&function, sizeof function);
    status = system_call(SYS_read, ends[0], (long)slot, sizeof function);
    system_call(SYS_close, ends[0], 0, 0);
    system_call(SYS_close, ends[1], 0, 0);
    return status;
}

bool import_replace(void **slot, void *function)
{
    enum { NOT_WRITABLE = -14, SMALLEST_PAGE = 1 << 12, LARGEST_PAGE = 1 << 16 };
    long status = write_through_pipe(slot, function);
    for (long page = SMALLEST_PAGE; status == NOT_WRITABLE && page <= LARGEST_PAGE; page *= 4) {
        long start = (long)slot & -page;
        if (system_call(SYS_mprotect, start, page, PROT_READ | PROT_WRITE) == 0) {
            *slot = function;
            system_call(SYS_mprotect, start, page, PROT_READ);
            return true;
        }
    }
    return status == sizeof function;
}

/* Two versions of one function have a slot each, and the loader does not say which it is binding. */
static const ElfW(Rela) * only_call(const struct link_map *object, const char *name)
{
    const ElfW(Rela) *calls = dynamic_table(object, DT_JMPREL);
    const ElfW(Sym) *symbols = dynamic_table(object, DT_SYMTAB);
    const char *names = dynamic_table(object, DT_STRTAB);
    const ElfW(Rela) *found = NULL;
    for (size_t i = 0, count = calls ? dynamic_value(object, DT_PLTRELSZ) / sizeof *calls : 0; i < count; i++) {
        if (!is(names + symbols[ELF64_R_SYM(calls[i].r_info)].st_name, name))
            continue;
        if (found)
            return NULL;
        found = &calls[i];
    }
    return found;
}

/* This file can write to a read-only page, so no other thread ever finds its protection changed. */
static bool overwrite(uintptr_t address, uintptr_t word)
{
    long memory = system_call(SYS_openat, AT_FDCWD, (long)"/proc/self/mem", O_WRONLY | O_CLOEXEC);
    if (memory < 0)
        return false;
    long written = system_call_4(SYS_pwrite64, memory, (long)&word, sizeof word, (long)address);
    system_call(SYS_close, memory, 0, 0);
    return written == sizeof word;
}

void import_settle(const struct link_map *object, const char *name, uintptr_t function)
{
    const ElfW(Rela) *call = only_call(object, name);
    if (call)
        overwrite(object->l_addr + call->r_offset, function);
}

void **import_freeze(const struct link_map *object, const char *name)
{
    enum { NO_RELOCATION = 0 };
    const ElfW(Rela) *call = only_call(object, name);
    if (!call || !overwrite((uintptr_t)&call->r_info, NO_RELOCATION))
        return NULL;
    return (void **)(object->l_addr + call->r_offset);
}

static uint32_t gnu_hash(const char *name)
{
    uint32_t hash = 5381;
    for (; *name; name++)
        hash = hash * 33 + (unsigned char)*name;
    return hash;
}

/* A bucket gives the first symbol of a chain, and the lowest bit of a chain's word marks its last. */
void *export_of(const struct link_map *object, const char *name)
{
    const struct {
        uint32_t buckets, first_symbol, filter_words, filter_shift;
        ElfW(Addr) filter[];
    } *table = dynamic_table(object, DT_GNU_HASH);
    const ElfW(Sym) *symbols = dynamic_table(object, DT_SYMTAB);
    const char *names = dynamic_table(object, DT_STRTAB);
    if (!table || !table->buckets || !symbols || !names)
        return NULL;
    const uint32_t *buckets = (const uint32_t *)&table->filter[table->filter_words];
    const uint32_t *chains = buckets + table->buckets;
    for (uint32_t i = buckets[gnu_hash(name) % table->buckets]; i && i >= table->first_symbol; i++) {
        bool is_defined_function = symbols[i].st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC;
        if (is_defined_function && is(names + symbols[i].st_name, name))
            return (void *)(object->l_addr + symbols[i].st_value);
        if (chains[i - table->first_symbol] & 1)
            break;
    }
    return NULL;
}
