#include "scratch.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum { LINE = 64, STEP = 256 << 10 };
static const size_t LIMIT = (size_t)2 << 30;

struct header *scratch;
static char path[PATH_MAX];
static size_t file_size;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

int64_t rough_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

struct moment rough_moment(void)
{
    int64_t ns = rough_ns() - scratch->started_ns;
    return (struct moment){ns > 0 ? ns : 0, LOAD(scratch->launches), LOAD(scratch->copies), LOAD(scratch->waits),
                           LOAD(scratch->allocations)};
}

uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
    return hash ^ (hash >> 29);
}

uint64_t mix_text(uint64_t hash, const char *text, size_t size)
{
    for (size_t i = 0; i < size; i += 8) {
        uint64_t word = 0;
        memcpy(&word, text + i, size - i < 8 ? size - i : 8);
        hash = mix(hash, word);
    }
    return hash;
}

/* Past `ulimit -f` the kernel would kill the program with SIGXFSZ. */
static bool is_allowed(size_t size)
{
    struct rlimit limit;
    return size <= LIMIT && (getrlimit(RLIMIT_FSIZE, &limit) || size <= limit.rlim_cur);
}

/* Blocks are claimed before they are touched: a full disk must not reach the program as SIGBUS.
 * The file is opened anew each time, because a program may close descriptors that it does not own. */
static bool grow(size_t needed)
{
    size_t size = (needed + file_size / 8 + STEP) / STEP * STEP;
    int fd = is_allowed(size) ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (fd < 0)
        return false;
    bool grown = posix_fallocate(fd, (off_t)file_size, (off_t)(size - file_size)) == 0;
    close(fd);
    if (grown)
        file_size = size;
    return grown;
}

bool scratch_open(const char *folder)
{
    _Static_assert(sizeof(struct header) <= FIRST_CHUNK, "the header overlaps the first chunk");
    if (snprintf(path, sizeof path, "%s/scratch-XXXXXX", folder) >= (int)sizeof path)
        return false;
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        return false;
    void *map = grow(FIRST_CHUNK) ? mmap(NULL, LIMIT, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) : MAP_FAILED;
    close(fd);
    if (map == MAP_FAILED)
        return false;
    STORE(scratch, map);
    scratch->used = FIRST_CHUNK;
    scratch->pid = getpid();
    scratch->parent = getppid();
    scratch->started_ns = now_ns();
    if (readlink("/proc/self/exe", scratch->program, sizeof scratch->program - 1) < 0)
        strcpy(scratch->program, "?");
    STORE(scratch->magic, LAYOUT_MAGIC);
    return true;
}

__attribute__((noinline)) void *scratch_add(enum chunk_type type, size_t size)
{
    size = (size + sizeof(struct chunk) + LINE - 1) / LINE * LINE;
    struct chunk *chunk = NULL;
    pthread_mutex_lock(&lock);
    size_t end = (size_t)scratch->used + size;
    if (end <= file_size || grow(end)) {
        chunk = (struct chunk *)((char *)scratch + scratch->used);
        *chunk = (struct chunk){type, (int64_t)size};
        STORE(scratch->used, (int64_t)end);
    } else {
        STORE(scratch->status, STATUS_FULL);
    }
    pthread_mutex_unlock(&lock);
    return chunk ? chunk + 1 : NULL;
}

int64_t scratch_position(const void *payload)
{
    return payload ? (const char *)payload - (const char *)scratch : 0;
}

void *scratch_at(int64_t position)
{
    return (char *)scratch + position;
}

void scratch_forget(void)
{
    if (scratch)
        munmap(scratch, LIMIT);
    scratch = NULL;
}

int64_t next_number(const char **text)
{
    int64_t number = 0;
    for (*text += strspn(*text, " "); **text >= '0' && **text <= '9'; ++*text)
        number = 10 * number + (**text - '0');
    return number;
}
