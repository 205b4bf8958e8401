/* Frameworks call the driver without the GIL, and taking it here could deadlock them. A thread's
 * own frames cannot change while it is in native code, so they are read directly, by a table of
 * offsets for each 64-bit CPython. Any other interpreter gets native frames only. */
#include "python.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "spin.h"

enum { TYPE = 8, LENGTH = 16, HASH = 24, STATE = 32, BYTECODE_311 = 184, FUNCTIONS = 1 << 14 };

static const struct layout {
    int minor;
    int frame, through;              /* thread state -> frame; 3.11 and 3.12 go through a C frame */
    int code, previous, instruction; /* in a frame; of the last, only the low 32 bits are read */
    int file;                        /* in a code object; the function's name follows it */
    int ascii, wide;                 /* where a compact string's characters start */
} LAYOUTS[] = {
    {9, 24, -1, 32, 24, 104, 104, 48, 72}, {10, 24, -1, 32, 24, 96, 104, 48, 72}, {11, 56, 8, 32, 48, 56, 112, 48, 72},
    {12, 56, 0, 0, 8, 56, 112, 40, 56},    {13, 72, -1, 0, 8, 56, 112, 40, 56},   {14, 72, -1, 0, 8, 56, 112, 40, 56},
};

static const struct layout *layout;
static char *(*thread_state)(void);
static int (*initialized)(void), (*frame_line)(char *), (*code_line)(char *, int);
static intptr_t (*object_hash)(char *);
static char *code_type, *string_type;

static int unread;

int python_unread(void)
{
    return LOAD(unread);
}

uintptr_t python_interpreter(void)
{
    return LOAD(layout) ? (uintptr_t)initialized : 0;
}

static const struct layout *find_layout(int minor)
{
    bool free_threaded = dlsym(RTLD_DEFAULT, "_Py_DecRefShared");
    if (free_threaded)
        return NULL;
    thread_state = dlsym(RTLD_DEFAULT, "PyGILState_GetThisThreadState");
    initialized = dlsym(RTLD_DEFAULT, "Py_IsInitialized");
    code_line = dlsym(RTLD_DEFAULT, "PyCode_Addr2Line");
    frame_line = dlsym(RTLD_DEFAULT, minor < 12 ? "PyFrame_GetLineNumber" : "PyUnstable_InterpreterFrame_GetLine");
    object_hash = dlsym(RTLD_DEFAULT, "PyObject_Hash");
    code_type = dlsym(RTLD_DEFAULT, "PyCode_Type");
    string_type = dlsym(RTLD_DEFAULT, "PyUnicode_Type");
    bool has_all = thread_state && initialized && code_line && frame_line && object_hash;
    for (size_t i = 0; has_all && i < COUNT_OF(LAYOUTS); i++)
        if (LAYOUTS[i].minor == minor)
            return &LAYOUTS[i];
    return NULL;
}

void python_start(void)
{
    static int starts;
    const char *(*version)(void) = ADD(starts, 1) == 1 ? dlsym(RTLD_DEFAULT, "Py_GetVersion") : NULL;
    if (version && !strncmp(version(), "3.", 2)) {
        const char *rest = version() + 2;
        int minor = (int)next_number(&rest);
        STORE(layout, find_layout(minor));
        STORE(unread, layout ? 0 : minor);
    }
    dlerror(); /* what was not found is not the program's error */
}

static char *field(const char *object, int offset)
{
    return *(char *const *)(object + offset);
}

/* As UTF-8, cut short where the room ends. */
static char *put_string(char *out, const char *end, const char *string)
{
    unsigned state = field(string, TYPE) == string_type ? *(const unsigned *)(string + STATE) : 0;
    unsigned width = state >> 2 & 7, compact = state >> 5 & 1, ascii = state >> 6 & 1;
    const char *data = string + (ascii ? layout->ascii : layout->wide);
    size_t length = compact ? (size_t)field(string, LENGTH) : 0;
    for (size_t i = 0; i < length && end - out > 4; i++) {
        uint32_t c = width == 1   ? ((const uint8_t *)data)[i]
                     : width == 2 ? ((const uint16_t *)data)[i]
                                  : ((const uint32_t *)data)[i];
        int tail = (c >= 0x80) + (c >= 0x800) + (c >= 0x10000);
        *out++ = (char)(tail ? 0xff80 >> tail | c >> 6 * tail : c ? c : '?');
        while (tail--)
            *out++ = (char)(0x80 | (c >> 6 * tail & 0x3f));
    }
    *out++ = 0;
    return out;
}

static int line_of(char *frame, char *code)
{
    if (layout->minor != 11)
        return frame_line(frame);
    return code_line(code, (int)(field(frame, layout->instruction) - (code + BYTECODE_311)));
}

static char *innermost_frame(void)
{
    char *state = LOAD(layout) && initialized() ? thread_state() : NULL;
    char *frame = state ? field(state, layout->frame) : NULL;
    return frame && layout->through >= 0 ? field(frame, layout->through) : frame;
}

/* From 3.13 on, the frames that the interpreter puts between real ones have no code. For those it is NULL. */
static char *code_of(const char *frame, const struct layout *offsets)
{
    char *code = (char *)((uintptr_t)field(frame, offsets->code) & ~(uintptr_t)3); /* tag bits */
    bool is_code = offsets->minor < 13 || (code && field(code, TYPE) == code_type);
    return is_code ? code : NULL;
}

/* A string keeps its hash, so each is read through only once. Before 3.13, Python seldom hashes a file's name.
 * Hashing a plain string needs no GIL: it allocates nothing, and every thread would store the same value.
 * A subclass, which could run Python code, is never compact. */
static uint64_t hash_of_string(char *string)
{
    enum { NOT_YET = -1, COMPACT = 1 << 5 };
    intptr_t known = (intptr_t)field(string, HASH);
    if (known != NOT_YET)
        return (uint64_t)known;
    bool is_plain = *(const unsigned *)(string + STATE) & COMPACT;
    return is_plain ? (uint64_t)object_hash(string) : (uintptr_t)string;
}

/* When one script has ended, the next one's code and file name may be given the very same addresses. */
static uint64_t signature_of(const char *frame, const struct layout *offsets)
{
    char *code = code_of(frame, offsets);
    if (!code)
        return 0;
    uint64_t instruction = *(const uint32_t *)(frame + offsets->instruction);
    uint64_t names = hash_of_string(field(code, offsets->file)) + ((uintptr_t)field(code, offsets->file + 8) << 13);
    return (uintptr_t)code + (instruction << 32) + names;
}

enum { FETCHED = 32 };

/* Fetching a null pointer does no harm, but the CPU searches its page tables for it each time. */
static void point_all_at(char *frame, char **walk)
{
    for (int depth = 0; depth < FETCHED; depth++)
        walk[depth] = frame;
}

/* Each frame leads to the next, so a walk would wait for them one by one. Most are still where this thread's last
 * walk found them, and can be fetched all at once. Fetching one that has gone does no harm.
 *
 * The loops are unrolled for the program's sake: each jump back pushes one of its own out of the branch predictor. */
static uint64_t hash_from(char *frame, uint64_t hash)
{
    static __thread char *last_walk[MAX_PYTHON_FRAMES];
    if (!frame)
        return hash;
    if (!last_walk[0])
        point_all_at(frame, last_walk);
    const struct layout offsets = *layout; /* a copy can stay in registers */
#pragma GCC unroll 32
    for (int depth = 0; depth < FETCHED; depth++)
        __builtin_prefetch(last_walk[depth]);
#pragma GCC unroll 8
    for (int depth = 0; depth < MAX_PYTHON_FRAMES; depth++) {
        last_walk[depth] = frame + offsets.previous;
        hash = mix(hash, signature_of(frame, &offsets));
        frame = field(frame, offsets.previous);
        if (!frame)
            break;
    }
    return hash;
}

/* The frames of a thread that waits cannot change either. If several wait, a worker cannot tell
 * whose work it has, and borrows nothing. */
static struct {
    int64_t lock;
    int waiting, borrowers;
    char *frame;
    uint64_t hash;
} lent;
static __thread bool is_worker;
static __thread int waits;

void python_become_worker(void)
{
    is_worker = true;
}

void python_await_workers(void)
{
    if (is_worker || waits++)
        return;
    char *frame = innermost_frame();
    uint64_t hash = hash_from(frame, 0);
    spin_lock(&lent.lock);
    lent.frame = lent.waiting++ ? NULL : frame;
    lent.hash = hash;
    spin_unlock(&lent.lock);
}

void python_workers_done(void)
{
    if (is_worker || --waits)
        return;
    spin_lock(&lent.lock);
    lent.waiting--;
    lent.frame = NULL;
    spin_unlock(&lent.lock);
    while (LOAD(lent.borrowers))
        sched_yield();
}

struct python_stack python_capture(void)
{
    struct python_stack stack = {.own = innermost_frame()};
    if (is_worker) {
        spin_lock(&lent.lock);
        stack.borrowed = lent.frame;
        stack.hash = lent.frame ? lent.hash : 0;
        ADD(lent.borrowers, lent.frame != NULL);
        spin_unlock(&lent.lock);
    }
    stack.hash = hash_from(stack.own, stack.hash);
    return stack;
}

void python_release(struct python_stack stack)
{
    if (stack.borrowed)
        ADD(lent.borrowers, -1);
}

/* The position of its file and name, each ended by a zero byte. One that drops out of the table is stored again. */
static int64_t function_of(const char *code)
{
    enum { FILE_ROOM = 512, NAME_ROOM = 128 };
    static struct {
        uint64_t hash;
        int64_t position;
    } known[FUNCTIONS];
    static int64_t lock;
    char text[FILE_ROOM + NAME_ROOM];
    char *name = put_string(text, text + FILE_ROOM, field(code, layout->file));
    size_t size = (size_t)(put_string(name, name + NAME_ROOM, field(code, layout->file + 8)) - text);
    uint64_t hash = mix_text(size, text, size);
    spin_lock(&lock);
    __typeof__(*known) *slot = &known[hash % FUNCTIONS];
    if (slot->hash != hash) {
        char *copy = scratch_add(CHUNK_FUNCTION, size);
        *slot = (__typeof__(*known)){hash, copy ? scratch_position(memcpy(copy, text, size)) : 0};
    }
    int64_t position = slot->position;
    spin_unlock(&lock);
    return position;
}

uint64_t python_frame_hash(struct frame frame)
{
    const char *file = frame.module ? scratch_at(frame.module) : "";
    const char *name = frame.module ? file + strlen(file) + 1 : "";
    return mix_text(mix_text((uint64_t)frame.offset, file, strlen(file)), name, strlen(name));
}

/* Python 3.12 puts one of these before each call that it has not inlined. */
static bool is_shim(int64_t function)
{
    return function && !strcmp(scratch_at(function), "<shim>");
}

static int describe_from(char *frame, struct frame *frames, int count)
{
    for (; frame && count < MAX_PYTHON_FRAMES; frame = field(frame, layout->previous)) {
        char *code = code_of(frame, layout);
        int64_t function = code ? function_of(code) : 0;
        if (code && !is_shim(function))
            frames[count++] = (struct frame){function, line_of(frame, code)};
    }
    return count;
}

int python_describe(struct python_stack stack, struct frame *frames)
{
    return describe_from(stack.borrowed, frames, describe_from(stack.own, frames, 0));
}
