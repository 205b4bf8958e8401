#include "modules.h"

#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_MODULES = 1024 };

struct search {
    const uintptr_t *addresses;
    int count;
    struct frame *frames;
};

static struct {
    uint64_t hash;
    int64_t position;
} known[MAX_MODULES];
static int known_count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static int64_t store(const char *name)
{
    char resolved[PATH_MAX];
    const char *path = !*name ? scratch->program : realpath(name, resolved) ? resolved : name;
    char *copy = scratch_add(CHUNK_MODULE, strlen(path) + 1);
    return copy ? scratch_position(strcpy(copy, path)) : 0;
}

static int64_t intern(const struct dl_phdr_info *module)
{
    uint64_t hash = module->dlpi_addr;
    for (const char *c = module->dlpi_name; *c; c++)
        hash = mix(hash, (uint64_t)*c);
    pthread_mutex_lock(&lock);
    int i = 0;
    while (i < known_count && known[i].hash != hash)
        i++;
    if (i == known_count && i < MAX_MODULES) {
        known[i].hash = hash;
        known[known_count++].position = store(module->dlpi_name);
    }
    int64_t position = i < MAX_MODULES ? known[i].position : 0;
    pthread_mutex_unlock(&lock);
    return position;
}

static int visit(struct dl_phdr_info *module, size_t size, void *data)
{
    (void)size;
    struct search *search = data;
    int64_t position = 0;
    for (int s = 0; s < module->dlpi_phnum; s++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[s];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        for (int i = 0; i < search->count; i++) {
            uintptr_t offset = search->addresses[i] - module->dlpi_addr;
            if (offset - segment->p_vaddr >= segment->p_memsz)
                continue;
            if (!position)
                position = intern(module);
            search->frames[i] = (struct frame){position, (int64_t)offset};
        }
    }
    return 0;
}

void modules_locate(const uintptr_t *addresses, int count, struct frame *frames)
{
    for (int i = 0; i < count; i++)
        frames[i] = (struct frame){0, (int64_t)addresses[i]};
    dl_iterate_phdr(visit, &(struct search){addresses, count, frames});
}
