/* GoogleTest can stream its events to a server that GTEST_STREAM_RESULT_TO names. When it asks for that variable,
 * it is given an address that no server has. When it connects there, its socket is replaced by the journal.
 *
 * The variable is never really set: GoogleTest aborts if it cannot connect, as it would wherever this is missing. */
#include "gtest.h"

#include <netinet/in.h>

#include "bare.h"

static char nowhere[] = "127.0.0.1:0", journal[MAX_PATH], *journal_end;
static bool expected, asked;
static char *(*real_getenv)(const char *);
static int (*real_connect)(int, const struct sockaddr_in *, socklen_t);

void gtest_start(const char *folder)
{
    char *end = put(put(journal, journal, folder, NULL), journal, "/journal-", NULL);
    journal_end = end < journal + MAX_PATH - sizeof "4294967295" ? end : NULL;
}

static const void *dynamic_table(const struct link_map *object, ElfW(Sxword) tag, size_t *value)
{
    for (const ElfW(Dyn) *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == tag) {
            *value = entry->d_un.d_val;
            return (const char *)*value + (*value < object->l_addr ? object->l_addr : 0);
        }
    }
    return NULL;
}

/* The loader shows an auditor only the calls that go through an object's table of procedures. */
static bool calls_through_table(const struct link_map *object, const char *name)
{
    size_t size = 0, unused;
    const ElfW(Rela) *calls = dynamic_table(object, DT_JMPREL, &unused);
    const ElfW(Sym) *symbols = dynamic_table(object, DT_SYMTAB, &unused);
    const char *names = dynamic_table(object, DT_STRTAB, &unused);
    dynamic_table(object, DT_PLTRELSZ, &size);
    for (size_t i = 0; calls && symbols && names && i < size / sizeof *calls; i++)
        if (is(names + symbols[ELF64_R_SYM(calls[i].r_info)].st_name, name))
            return true;
    return false;
}

bool gtest_may_be_in(const struct link_map *object, const char *file_name)
{
    bool is_likely = !*file_name || after(file_name, "libgtest") || after(file_name, "libgmock");
    bool may = journal_end && is_likely && calls_through_table(object, "connect");
    expected |= may;
    return may;
}

bool gtest_is_expected(void)
{
    return expected;
}

static char *on_getenv(const char *name)
{
    char *value = real_getenv(name);
    if (value || !is(name, "GTEST_STREAM_RESULT_TO"))
        return value;
    asked = true;
    return nowhere;
}

static long open_journal(void)
{
    char digits[16], *first = digits + sizeof digits;
    *--first = 0;
    for (long pid = system_call(SYS_getpid, 0, 0, 0); pid; pid /= 10)
        *--first = (char)('0' + pid % 10);
    put(journal_end, journal, first, NULL);
    long file = system_call_4(SYS_openat, AT_FDCWD, (long)journal, O_WRONLY | O_CREAT | O_APPEND, 0644);
    return file >= 0 ? file : system_call(SYS_openat, AT_FDCWD, (long)"/dev/null", O_WRONLY);
}

static int on_connect(int socket, const struct sockaddr_in *address, socklen_t size)
{
    bool is_nowhere = asked && address && size == sizeof *address && address->sin_family == AF_INET && !address->sin_port;
    long file = is_nowhere ? open_journal() : -1;
    if (file < 0)
        return real_connect(socket, address, size);
    asked = false;
    system_call(SYS_dup3, file, socket, 0);
    system_call(SYS_close, file, 0, 0);
    return 0;
}

/* A sanitizer's runtime may stand between GoogleTest and libc, so every caller's `connect` is taken. */
uintptr_t gtest_bind(const char *name, uintptr_t function, bool from_tests)
{
    if (from_tests && is(name, "getenv")) {
        real_getenv = (__typeof__(real_getenv))function;
        return (uintptr_t)on_getenv;
    }
    if (is(name, "connect")) {
        real_connect = (__typeof__(real_connect))function;
        return (uintptr_t)on_connect;
    }
    return function;
}
