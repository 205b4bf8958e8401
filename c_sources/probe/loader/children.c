#include "children.h"

#include <sys/resource.h>
#include <sys/wait.h>

#include "bare.h"
#include "imports.h"

enum { MAX_NAME = sizeof "signalled-4294967295-4294967295" };

static char folder[MAX_PATH];
static pid_t (*real_wait)(int *);
static pid_t (*real_waitpid)(pid_t, int *, int);
static pid_t (*real_wait3)(int *, int, struct rusage *);
static pid_t (*real_wait4)(pid_t, int *, int, struct rusage *);
static int (*real_waitid)(idtype_t, id_t, siginfo_t *, int);

void children_start(const char *scratch_folder)
{
    put(folder, folder, scratch_folder, NULL);
}

/* Adds a word and a number to a name, and returns the new end. */
static char *append(char *end, const char *word, int number)
{
    while (*word)
        *end++ = *word++;
    return put_number(end, number);
}

/* A wait may be made in a signal handler, so this takes little stack, no lock, and leaves errno alone. */
static void note(const char *ending, pid_t child, int number)
{
    char before[MAX_NAME], now[MAX_NAME];
    append(before, "running-", child);
    append(append(now, ending, child), "-", number);
    long directory = system_call(SYS_openat, AT_FDCWD, (long)folder, O_PATH | O_CLOEXEC);
    if (directory < 0)
        return;
    system_call_4(SYS_renameat, directory, (long)before, directory, (long)now);
    system_call(SYS_close, directory, 0, 0);
}

static pid_t reaped(pid_t child, const int *status)
{
    if (child > 0 && WIFEXITED(*status))
        note("exited-", child, WEXITSTATUS(*status));
    if (child > 0 && WIFSIGNALED(*status))
        note("signalled-", child, WTERMSIG(*status));
    return child;
}

static pid_t on_wait(int *wanted)
{
    int own, *status = wanted ?: &own;
    return reaped(real_wait(status), status);
}

static pid_t on_waitpid(pid_t which, int *wanted, int options)
{
    int own, *status = wanted ?: &own;
    return reaped(real_waitpid(which, status, options), status);
}

static pid_t on_wait3(int *wanted, int options, struct rusage *usage)
{
    int own, *status = wanted ?: &own;
    return reaped(real_wait3(status, options, usage), status);
}

static pid_t on_wait4(pid_t which, int *wanted, int options, struct rusage *usage)
{
    int own, *status = wanted ?: &own;
    return reaped(real_wait4(which, status, options, usage), status);
}

static int on_waitid(idtype_t type, id_t which, siginfo_t *child, int options)
{
    int result = real_waitid(type, which, child, options);
    if (result || !child || !child->si_pid)
        return result;
    if (child->si_code == CLD_EXITED)
        note("exited-", child->si_pid, child->si_status);
    if (child->si_code == CLD_KILLED || child->si_code == CLD_DUMPED)
        note("signalled-", child->si_pid, child->si_status);
    return result;
}

/* The first definition is the one that the loader binds, so the user's own preloads still come first. */
static void divert(const struct link_map *program, const char *name, void *ours, void **real)
{
    for (const struct link_map *object = program; object && !*real; object = object->l_next)
        *real = export_of(object, name);
    for (const struct link_map *object = program; object && *real; object = object->l_next) {
        void **slot = import_slot(object, name);
        if (slot)
            import_replace(slot, ours);
    }
}

void children_watch(const struct link_map *program)
{
    if (!*folder)
        return;
#define DIVERT(name) divert(program, #name, on_##name, (void **)&real_##name)
    DIVERT(wait), DIVERT(waitpid), DIVERT(wait3), DIVERT(wait4), DIVERT(waitid);
}
