/* The little of libc that the redirector needs. */
#pragma once

#include <fcntl.h>
#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/syscall.h>

enum { MAX_PATH = 4096 };

static inline long system_call_4(long number, long first, long second, long third, long fourth)
{
#if defined(__x86_64__)
    register long r10 __asm__("r10") = fourth;
    __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second), "d"(third), "r"(r10) : "rcx", "r11", "memory");
    return number;
#elif defined(__aarch64__)
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = first;
    register long x1 __asm__("x1") = second, x2 __asm__("x2") = third, x3 __asm__("x3") = fourth;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
    return x0;
#else
#error "the probe supports x86-64 and aarch64"
#endif
}

static inline long system_call(long number, long first, long second, long third)
{
    return system_call_4(number, first, second, third, 0);
}

/* What follows the prefix, or NULL. */
static inline const char *after(const char *text, const char *prefix)
{
    for (; *prefix; prefix++, text++)
        if (*text != *prefix)
            return NULL;
    return text;
}

static inline bool is(const char *text, const char *other)
{
    const char *rest = after(text, other);
    return rest && !*rest;
}

/* `name` ends in "=". */
static inline const char *value_of(char **environment, const char *name)
{
    for (; *environment; environment++)
        if (after(*environment, name))
            return after(*environment, name);
    return NULL;
}

/* Copies up to `stop` or the text's end, and returns the new end. A path that is cut short names nothing. */
static inline char *put(char *out, const char *buffer, const char *text, const char *stop)
{
    while (*text && text != stop && out < buffer + MAX_PATH - 1)
        *out++ = *text++;
    *out = 0;
    return out;
}

/* Writes it in decimal, and returns the new end. */
static inline char *put_number(char *out, size_t number)
{
    if (number >= 10)
        out = put_number(out, number / 10);
    *out++ = (char)('0' + number % 10);
    *out = 0;
    return out;
}

/* The loader passes over a file that it cannot read, or that is for another processor. */
static inline bool is_loadable(const char *path)
{
    extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));
    ElfW(Ehdr) header;
    header.e_machine = EM_NONE;
    long file = system_call(SYS_openat, AT_FDCWD, (long)path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    system_call(SYS_read, file, (long)&header, sizeof header);
    system_call(SYS_close, file, 0, 0);
    return header.e_machine == __ehdr_start.e_machine;
}
