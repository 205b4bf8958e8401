/* GoogleTest can stream its events to a server that GTEST_STREAM_RESULT_TO names. When it asks for that variable,
 * it is given an address that no server has. When it connects there, its socket is replaced by the journal.
 *
 * The variable is never really set: GoogleTest aborts if it cannot connect, as it would wherever this is missing. */
#include "gtest.h"

#include <netinet/in.h>
#include <sys/resource.h>

#include "bare.h"
#include "imports.h"

static char nowhere[] = "127.0.0.1:0", journal[MAX_PATH], *journal_end;
static const struct link_map *holder;
static bool prepared;
static void **getenv_slot, **connect_slot;
static char *(*real_getenv)(const char *);
static int (*real_connect)(int, const struct sockaddr_in *, socklen_t);

/* GoogleTest itself writes the journal, and past `ulimit -f` the kernel would kill it. */
static bool has_room(void)
{
    enum { LARGEST_JOURNAL = 64 << 20 };
    struct rlimit limit = {0, 0};
    system_call_4(SYS_prlimit64, 0, RLIMIT_FSIZE, 0, (long)&limit);
    return limit.rlim_cur >= LARGEST_JOURNAL;
}

void gtest_start(const char *folder)
{
    char *end = put(put(journal, journal, folder, NULL), journal, "/journal-", NULL);
    journal_end = end < journal + MAX_PATH - sizeof "4294967295" ? end : NULL;
}

/* It is in the program itself, which has no name here, unless it is a library of its own. */
void gtest_consider(const struct link_map *object, const char *file_name)
{
    bool may_hold_it = !*file_name || after(file_name, "libgtest") || after(file_name, "libgmock");
    if (journal_end && !prepared && may_hold_it && import_slot(object, "getaddrinfo") && has_room())
        holder = object;
}

static long open_journal(void)
{
    put_number(journal_end, (size_t)system_call(SYS_getpid, 0, 0, 0));
    long file = system_call_4(SYS_openat, AT_FDCWD, (long)journal, O_WRONLY | O_CREAT | O_APPEND, 0644);
    return file >= 0 ? file : system_call(SYS_openat, AT_FDCWD, (long)"/dev/null", O_WRONLY);
}

/* A function that is bound lazily puts its own address in the slot when it is first called. */
static void *keep_slot(void **slot, void *ours, void *real)
{
    void *found = *slot;
    if (found != ours)
        import_replace(slot, ours);
    return found == ours ? real : found;
}

static int on_connect(int socket, const struct sockaddr_in *address, socklen_t size)
{
    bool is_nowhere = address && size == sizeof *address && address->sin_family == AF_INET && !address->sin_port;
    long file = is_nowhere ? open_journal() : -1;
    if (file < 0) {
        int status = real_connect(socket, address, size);
        real_connect = keep_slot(connect_slot, on_connect, real_connect);
        return status;
    }
    system_call(SYS_dup3, file, socket, 0);
    system_call(SYS_close, file, 0, 0);
    import_replace(connect_slot, real_connect);
    return 0;
}

static char *on_getenv(const char *name)
{
    char *value = real_getenv(name);
    real_getenv = keep_slot(getenv_slot, on_getenv, real_getenv);
    if (value || real_connect || !is(name, "GTEST_STREAM_RESULT_TO"))
        return value;
    real_connect = *connect_slot;
    return import_replace(connect_slot, on_connect) ? nowhere : NULL;
}

void gtest_prepare(void)
{
    if (prepared)
        return;
    prepared = true;
    if (!holder || !(getenv_slot = import_slot(holder, "getenv")) || !(connect_slot = import_slot(holder, "connect")))
        return;
    real_getenv = *getenv_slot;
    bool is_relocated = real_getenv && (!holder->l_addr || (uintptr_t)real_getenv >> 32);
    if (is_relocated)
        import_replace(getenv_slot, on_getenv);
}
