#include "thread_storage.h"

#include "bare.h"

#define TUNABLES "GLIBC_TUNABLES="
#define TUNABLE "glibc.rtld.optional_static_tls="

enum { DEFAULT_ROOM = 512, MAX_SETTING = 2048, DIGITS = 20 };

static char **first_arguments, **first_environment;
static const char *program, *tunables = "";
static size_t variables, room = DEFAULT_ROOM, needed;
static bool may_restart;

static size_t number(const char *digit)
{
    size_t value = 0;
    for (; *digit >= '0' && *digit <= '9'; digit++)
        value = value * 10 + (size_t)(*digit - '0');
    return value;
}

void storage_start(char **arguments, char **environment)
{
    first_arguments = arguments, first_environment = environment;
    for (; environment[variables]; variables++)
        if (after(environment[variables], TUNABLES))
            tunables = after(environment[variables], TUNABLES);
    for (const char *rest = tunables; *rest; rest++)
        if (after(rest, TUNABLE))
            room = number(after(rest, TUNABLE));
    for (const ElfW(auxv_t) *entry = (const void *)&environment[variables + 1]; entry->a_type; entry++) {
        if (entry->a_type == AT_EXECFN)
            program = (const char *)entry->a_un.a_val;
        /* A loader that is run as a command has used up some of its arguments. */
        if (entry->a_type == AT_BASE)
            may_restart = entry->a_un.a_val != 0;
    }
}

void storage_settle(void)
{
    may_restart = false;
}

static size_t storage_of(const char *library)
{
    long file = system_call(SYS_openat, AT_FDCWD, (long)library, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    ElfW(Ehdr) header;
    ElfW(Phdr) segment;
    size_t bytes = 0;
    if (system_call(SYS_read, file, (long)&header, sizeof header) == sizeof header) {
        system_call(SYS_lseek, file, (long)header.e_phoff, SEEK_SET);
        while (header.e_phnum-- && system_call(SYS_read, file, (long)&segment, sizeof segment) == sizeof segment)
            if (segment.p_type == PT_TLS)
                bytes = segment.p_memsz + segment.p_align;
    }
    system_call(SYS_close, file, 0, 0);
    return bytes;
}

/* The user's tunables are kept. The last setting of one is the one that counts. */
static bool write_setting(char *setting, size_t bytes)
{
    const char *parts[] = {TUNABLES, tunables, *tunables ? ":" : "", TUNABLE};
    char *end = setting;
    for (size_t part = 0; part < sizeof parts / sizeof *parts; part++)
        for (const char *letter = parts[part]; *letter; *end++ = *letter++)
            if (end >= setting + MAX_SETTING - DIGITS - 1)
                return false;
    put_number(end, bytes);
    return true;
}

/* The kernel has put a script's interpreter before its arguments, and will do so again. A process takes its name from
 * the file that is started, so that has to be the script. */
static char **arguments_as_given(void)
{
    if (!program || is_loadable(program))
        return program ? first_arguments : NULL;
    char **argument = first_arguments;
    while (*argument && !is(*argument, program))
        argument++;
    return *argument ? argument : NULL;
}

static void restart(size_t bytes)
{
    char setting[MAX_SETTING], *environment[variables + 2], **next = environment;
    if (!write_setting(setting, bytes))
        return;
    for (char **variable = first_environment; *variable; variable++)
        if (!after(*variable, TUNABLES))
            *next++ = *variable;
    next[0] = setting, next[1] = NULL;
    char **arguments = arguments_as_given();
    if (arguments)
        system_call(SYS_execve, (long)program, (long)arguments, (long)environment);
    system_call(SYS_execve, (long)"/proc/self/exe", (long)first_arguments, (long)environment);
}

void storage_make_room(const char *library)
{
    if (!may_restart)
        return;
    needed += storage_of(library);
    /* glibc keeps some room of its own, which a little more than the tunable's fits in. */
    if (needed > room + DEFAULT_ROOM) {
        restart(needed + DEFAULT_ROOM);
        may_restart = false;
    }
}
