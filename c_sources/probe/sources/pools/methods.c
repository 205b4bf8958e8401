#include "methods.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../../track.h"

struct page {
    uintptr_t start;
    int protection;
};

static int find_protection(struct dl_phdr_info *module, size_t size, void *data)
{
    (void)size;
    struct page *page = data;
    uintptr_t whole_pages = -(uintptr_t)getpagesize();
    bool is_sealed = false;
    for (const ElfW(Phdr) *segment = module->dlpi_phdr; segment < module->dlpi_phdr + module->dlpi_phnum; segment++) {
        uintptr_t start = module->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
        if (page->start < (start & whole_pages) || page->start >= end)
            continue;
        is_sealed |= segment->p_type == PT_GNU_RELRO && page->start < (end & whole_pages);
        if (segment->p_type == PT_LOAD)
            page->protection =
                PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) | (segment->p_flags & PF_X ? PROT_EXEC : 0);
    }
    if (is_sealed)
        page->protection = PROT_READ;
    return page->protection;
}

void slot_overwrite(void **slot, void *function)
{
    struct page page = {(uintptr_t)slot & -(uintptr_t)getpagesize(), 0};
    if (!dl_iterate_phdr(find_protection, &page) || mprotect((void *)page.start, 1, page.protection | PROT_WRITE))
        return;
    STORE(*slot, function);
    mprotect((void *)page.start, 1, page.protection);
}

/* The program's own symbols, which the loader does not know. */
struct program {
    const char *file;
    size_t file_size;
    uintptr_t base;
    const ElfW(Sym) * symbols, *end;
    const char *names;
};

static int note_base(struct dl_phdr_info *module, size_t size, void *program)
{
    (void)size;
    ((struct program *)program)->base = module->dlpi_addr;
    return 1;
}

static bool holds(const struct program *program, size_t offset, size_t size)
{
    return offset <= program->file_size && size <= program->file_size - offset;
}

static struct program open_program(void)
{
    struct program program = {0};
    int descriptor = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return program;
    off_t size = lseek(descriptor, 0, SEEK_END);
    void *file = size < 0 ? MAP_FAILED : mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    close(descriptor);
    if (file == MAP_FAILED)
        return program;
    program.file = file;
    program.file_size = (size_t)size;
    dl_iterate_phdr(note_base, &program);

    const ElfW(Ehdr) *header = file;
    const ElfW(Shdr) *sections = (const ElfW(Shdr) *)(program.file + header->e_shoff);
    size_t count = holds(&program, header->e_shoff, header->e_shnum * sizeof *sections) ? header->e_shnum : 0;
    for (const ElfW(Shdr) *table = sections; table < sections + count; table++) {
        const ElfW(Shdr) *names =
            table->sh_type == SHT_SYMTAB && table->sh_link < count ? &sections[table->sh_link] : NULL;
        if (names && holds(&program, table->sh_offset, table->sh_size) &&
            holds(&program, names->sh_offset, names->sh_size)) {
            program.symbols = (const ElfW(Sym) *)(program.file + table->sh_offset);
            program.end = program.symbols + table->sh_size / sizeof *program.symbols;
            program.names = program.file + names->sh_offset;
        }
    }
    return program;
}

struct symbol {
    void *address;
    size_t size;
};

static struct symbol look_up(const struct program *program, const char *name, int type)
{
    Dl_info place;
    const ElfW(Sym) * exported;
    void *address = dlsym(RTLD_DEFAULT, name);
    if (address && dladdr1(address, &place, (void **)&exported, RTLD_DL_SYMENT) && exported)
        return (struct symbol){address, exported->st_size};
    for (const ElfW(Sym) *symbol = program->symbols; symbol < program->end; symbol++)
        if (ELF64_ST_TYPE(symbol->st_info) == type && symbol->st_shndx &&
            !strcmp(program->names + symbol->st_name, name))
            return (struct symbol){(void *)(program->base + symbol->st_value), symbol->st_size};
    return (struct symbol){0};
}

static void divert(const struct method *method, const struct program *program)
{
    struct symbol table = look_up(program, method->table, STT_OBJECT);
    void *function = table.address ? look_up(program, method->function, STT_FUNC).address : NULL;
    void **slots = table.address;
    for (size_t i = 0; function && i < table.size / sizeof *slots; i++) {
        if (slots[i] == function) {
            STORE(*(void **)method->original, function);
            slot_overwrite(&slots[i], method->replacement);
        }
    }
}

void methods_divert(const struct method *list)
{
    static bool has_read_program;
    struct program program = has_read_program ? (struct program){0} : open_program();
    has_read_program = true;
    for (const struct method *method = list; method->table; method++)
        if (!*(void **)method->original)
            divert(method, &program);
    if (program.file)
        munmap((void *)program.file, program.file_size);
    dlerror();
}
