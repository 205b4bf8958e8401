/* The runner writes a line and goes on, so tests need no GPU and no probe until they allocate. The probe
 * catches up when it is told to, or else whenever something is made or released.
 * docs/architecture.md describes the lines. */
#include "journal.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../suites.h"
#include "spin.h"

static char path[PATH_MAX];
static int file = -1;
static int64_t lock, read_to;
static bool in_long_line, writer_tells;
static struct scope *current, *paused;

void journal_expect(const char *folder)
{
    snprintf(path, sizeof path, "%s/journal-%d", folder, (int)getpid());
}

__attribute__((noinline)) void journal_look(void)
{
    if (LOAD(file) >= 0)
        return;
    spin_lock(&lock);
    if (file < 0)
        STORE(file, open(path, O_RDONLY | O_CLOEXEC));
    spin_unlock(&lock);
}

bool track_in_suite(void)
{
    return LOAD(file) >= 0;
}

static void enter(struct scope *scope)
{
    if (!scope)
        return;
    scope->next = current;
    STORE(current, scope);
}

static struct scope *leave(void)
{
    struct scope *scope = current;
    if (scope)
        STORE(current, scope->next);
    return scope;
}

static struct scope *begun_at(int64_t line)
{
    struct scope *scope = scratch_add(CHUNK_SCOPE, sizeof *scope);
    if (scope)
        *scope = (struct scope){.line = line, .began_ns = rough_moment().ns};
    return scope;
}

static struct scope **link_to_paused(int64_t line)
{
    struct scope **link = &paused;
    while (*link && (*link)->line != line)
        link = &(*link)->next;
    return link;
}

static struct scope *take_paused(int64_t line)
{
    struct scope **link = link_to_paused(line), *scope = *link;
    if (scope)
        *link = scope->next;
    return scope;
}

struct scope *journal_paused(int64_t line)
{
    spin_lock(&lock);
    struct scope *scope = *link_to_paused(line);
    spin_unlock(&lock);
    return scope;
}

static bool ends_with(const char *text, const char *end)
{
    size_t size = strlen(text), end_size = strlen(end);
    return size >= end_size && !strcmp(text + size - end_size, end);
}

static void obey(const char *line, int64_t offset)
{
    if (strncmp(line, "event=", strlen("event=")))
        return;
    char event[32];
    line += strlen("event=");
    snprintf(event, sizeof event, "%.*s", (int)strcspn(line, "&\n"), line);
    const char *at = strstr(line, "&at=");
    struct scope *left;
    if (ends_with(event, "Start")) {
        enter(begun_at(offset));
    } else if (!strcmp(event, "Resume")) {
        at = at ? at + strlen("&at=") : "";
        enter(take_paused(next_number(&at)));
    } else if (!strcmp(event, "Pause") && (left = leave())) {
        left->next = paused;
        paused = left;
    } else if (ends_with(event, "End") && (left = leave())) {
        left->ended_ns = rough_moment().ns;
        STORE(left->closed, 1);
    }
}

/* False when no whole line is left. Only the start of a long line matters. */
static bool read_line(void)
{
    char text[256];
    ssize_t size = pread(file, text, sizeof text - 1, read_to);
    const char *end = size > 0 ? memchr(text, '\n', (size_t)size) : NULL;
    if (!end && size < (ssize_t)sizeof text - 1)
        return false;
    text[size] = 0;
    if (!in_long_line)
        obey(text, read_to);
    in_long_line = !end;
    STORE(read_to, read_to + (end ? end - text + 1 : size));
    return true;
}

static void read_what_is_new(void)
{
    spin_lock(&lock);
    while (file >= 0 && read_line())
        ;
    spin_unlock(&lock);
}

void track_journal_written(void)
{
    journal_look();
    read_what_is_new();
    STORE(writer_tells, true);
}

struct scope *journal_follow(void)
{
    char next;
    int opened = LOAD(file);
    if (opened >= 0 && !LOAD(writer_tells) && pread(opened, &next, 1, LOAD(read_to)) > 0)
        read_what_is_new();
    return LOAD(current);
}
