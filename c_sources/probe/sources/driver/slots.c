/* The stand-in's functions. Each is a numbered slot that pairs a hook with a function of the real driver.
 * The first slots are the exports; the others are filled as the program looks functions up.
 *
 *   LEAKCOV_SKIP  driver calls to leave unhooked, separated by commas
 */
#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../../loader/loader.h"
#include "decode.h"
#include "driver.h"
#include "metering.h"
#include "unknown.h"

enum {
#define ROW(call, ...) ROW_##call,
#include "hooks.def"
#undef ROW
    HOOK_COUNT,
    SLOTS = 768,
};

static const struct hook HOOKS[] = {
#define ROW(call, policy, cause, kind, ...) {#call, policy, cause, KIND_##kind, __VA_ARGS__},
#include "hooks.def"
#undef ROW
};

static struct slot slots[SLOTS];
static int slot_count = HOOK_COUNT;
static bool skipped[HOOK_COUNT];

static void *for_look_up(const char *name, int version, uint64_t flags, void *function);

/* What cuGetProcAddress returns is replaced with one of the stand-in's own functions. */
__attribute__((noinline)) static int enter(const struct slot *slot, const uint64_t *words)
{
    int result = dispatch(slot, words);
    void **function = (void **)words[1];
    if (slot->hook && slot->hook->policy == HANDS_OUT && !result && *function)
        *function = for_look_up((const char *)words[0], (int)words[2], words[3], *function);
    return result;
}

#define WORD(n) word##n
#define FOR_8(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define FOR_64(X, n) FOR_8(X, n##0) FOR_8(X, n##1) FOR_8(X, n##2) FOR_8(X, n##3) \
                     FOR_8(X, n##4) FOR_8(X, n##5) FOR_8(X, n##6) FOR_8(X, n##7)
#define FOR_SLOTS(X) FOR_64(X, 00) FOR_64(X, 01) FOR_64(X, 02) FOR_64(X, 03) \
                     FOR_64(X, 04) FOR_64(X, 05) FOR_64(X, 06) FOR_64(X, 07) \
                     FOR_64(X, 010) FOR_64(X, 011) FOR_64(X, 012) FOR_64(X, 013) /* in octal */
#define DOOR(n) \
    static int door_##n(EACH_WORD(WORD_PARAMETER)) { return enter(&slots[n], (uint64_t[]){EACH_WORD(WORD)}); }
FOR_SLOTS(DOOR)
#define LISTED(n) door_##n,
static driver_call *const DOORS[SLOTS] = {FOR_SLOTS(LISTED)};

#define ROW(call, ...)                                                         \
    static int own_##call(EACH_WORD(WORD_PARAMETER))                           \
    {                                                                          \
        return enter(&slots[ROW_##call], (uint64_t[]){EACH_WORD(WORD)});    \
    }                                                                          \
    __attribute__((visibility("default"), alias("own_" #call))) driver_call call;
#include "hooks.def"
#undef ROW

static driver_call *const EXPORTS[] = {
#define ROW(call, ...) own_##call,
#include "hooks.def"
#undef ROW
};

/* A call that this driver lacks must be missing from the stand-in too. The loader skips a symbol with no value. */
static void withdraw(driver_call *function)
{
    Dl_info info;
    ElfW(Sym) *symbol = NULL;
    if (!dladdr1((void *)function, &info, (void **)&symbol, RTLD_DL_SYMENT) || !symbol)
        return;
    void *page = (void *)((uintptr_t)&symbol->st_value & -(uintptr_t)getpagesize());
    if (mprotect(page, 1, PROT_READ | PROT_WRITE))
        return;
    symbol->st_value = 0;
    mprotect(page, 1, PROT_READ);
}

/* Whether the hook is for this call, in any version and stream mode. */
static bool is_version_of(const char *hook, const char *call, size_t length)
{
    return !strncmp(hook, call, length) && (!hook[length] || hook[length] == '_');
}

static bool is_skipped(const struct hook *hook)
{
    for (const char *word = getenv("LEAKCOV_SKIP"); word && *word; word += *word == ',') {
        size_t length = strcspn(word, ",");
        if (is_version_of(hook->name, word, length))
            return hook->policy < STARTS;
        word += length;
    }
    return false;
}

__attribute__((constructor)) static void start(void)
{
    void *library = driver_start();
    for (int row = 0; row < HOOK_COUNT; row++) {
        const struct hook *hook = &HOOKS[row];
        skipped[row] = is_skipped(hook);
        slots[row] = (struct slot){library ? dlsym(library, hook->name) : NULL, skipped[row] ? NULL : hook,
                                   strstr(hook->name, "_pt") != NULL};
        if (!slots[row].real)
            withdraw(EXPORTS[row]);
    }
    dlerror(); /* an older driver's missing calls are not the program's errors */
}

/* With no hook, the call is an unknown one. Two threads may each fill a slot for one function, which does no harm. */
EARLY static void *door_to(void *function, const char *name, const struct hook *hook, bool per_thread)
{
    int count = LOAD(slot_count);
    for (int i = HOOK_COUNT; i < count && i < SLOTS; i++)
        if (LOAD(slots[i].real) == function)
            return DOORS[i];
    hook = hook ? hook : unknown_hook(name);
    int i = hook ? ADD(slot_count, 1) - 1 : SLOTS;
    if (i >= SLOTS)
        return function;
    slots[i].hook = hook;
    slots[i].per_thread = per_thread;
    STORE(slots[i].real, function);
    return DOORS[i];
}

/* The redirector calls this for each function of the driver's that the stand-in does not export. */
EARLY __attribute__((used)) void *leakcov_bind(const char *name, void *function)
{
    return unknown_may_allocate(name) ? door_to(function, name, NULL, false) : function;
}

static int row_for(const char *name, int version)
{
    static const struct {
        const char *name;
        int since, row;
    } MOVED_PARAMETERS[] = {
        {"cuGraphAddNode", 12030, ROW_cuGraphAddNode_v2},
        {"cuMulticastBindMem", 13010, ROW_cuMulticastBindMem_v2},
        {"cuMulticastBindAddr", 13010, ROW_cuMulticastBindAddr_v2},
    };
    for (size_t i = 0; i < COUNT_OF(MOVED_PARAMETERS); i++)
        if (!strcmp(name, MOVED_PARAMETERS[i].name) && version >= MOVED_PARAMETERS[i].since)
            return MOVED_PARAMETERS[i].row;
    size_t length = strlen(name);
    for (int row = 0; row < HOOK_COUNT; row++)
        if (is_version_of(HOOKS[row].name, name, length))
            return row;
    return -1;
}

/* The earliest versions took 32-bit addresses. A later CUDA may give an old name a new signature, and
 * then hands out another function for it. */
static bool is_known_version(const struct hook *hook, const char *name, int version, uint64_t flags, void *function)
{
    void *known = NULL;
    if (version <= NEWEST_CUDA)
        return version >= OLDEST_CUDA || !strcmp(hook->name, name);
    return DRIVER(cuGetProcAddress, name, &known, NEWEST_CUDA, flags) && known == function;
}

static void *for_look_up(const char *name, int version, uint64_t flags, void *function)
{
    for (int i = 0; i < SLOTS; i++)
        if (function == DOORS[i] || (i < HOOK_COUNT && function == EXPORTS[i]))
            return function;
    int row = row_for(name, version);
    if (row < 0)
        return leakcov_bind(name, function);
    if (skipped[row])
        return function;
    const struct hook *hook = &HOOKS[row];
    bool reads_arguments = hook->before || hook->after || strpbrk(hook->names, "23");
    bool fits = !reads_arguments || is_known_version(hook, name, version, flags, function);
    return door_to(function, name, fits ? hook : NULL, flags & LOOK_UP_PER_THREAD);
}

__attribute__((visibility("default"))) enum route leakcov_route(const char *name)
{
    for (int row = 0; row < HOOK_COUNT; row++)
        if (!strcmp(HOOKS[row].name, name) && !skipped[row])
            return call_in_progress ? THROUGH : AROUND_IT;
    return NOT_HOOKED;
}
