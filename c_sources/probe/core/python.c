/* Frameworks call the driver without the GIL, and taking it here could deadlock them. A thread's
 * own frames cannot change while it is in native code, so they are read directly, by a table of
 * offsets for each 64-bit CPython. Any other interpreter gets native frames only. */
#include "python.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "scratch.h"

enum { MAX_DEPTH = 40, TYPE = 8, LENGTH = 16, STATE = 32, BYTECODE_311 = 184, INSTRUCTION_311 = 56 };

static const struct layout {
    int minor;
    int frame, through; /* thread state -> frame; 3.11 and 3.12 go through a C frame */
    int code, previous; /* in a frame */
    int file;           /* in a code object; the function's name follows it */
    int ascii, wide;    /* where a compact string's characters start */
} LAYOUTS[] = {
    {9, 24, -1, 32, 24, 104, 48, 72},  {10, 24, -1, 32, 24, 104, 48, 72},
    {11, 56, 8, 32, 48, 112, 48, 72},  {12, 56, 0, 0, 8, 112, 40, 56},
    {13, 72, -1, 0, 8, 112, 40, 56},   {14, 72, -1, 0, 8, 112, 40, 56},
};

static const struct layout *layout;
static char *(*thread_state)(void);
static int (*initialized)(void), (*frame_line)(char *), (*code_line)(char *, int);
static char *code_type, *string_type;

static int unread;

int python_unread(void)
{
    return LOAD(unread);
}

static const struct layout *find_layout(int minor)
{
    bool free_threaded = dlsym(RTLD_DEFAULT, "_Py_DecRefShared");
    if (free_threaded)
        return NULL;
    thread_state = dlsym(RTLD_DEFAULT, "PyGILState_GetThisThreadState");
    initialized = dlsym(RTLD_DEFAULT, "Py_IsInitialized");
    code_line = dlsym(RTLD_DEFAULT, "PyCode_Addr2Line");
    frame_line = dlsym(RTLD_DEFAULT, minor < 12 ? "PyFrame_GetLineNumber"
                                                : "PyUnstable_InterpreterFrame_GetLine");
    code_type = dlsym(RTLD_DEFAULT, "PyCode_Type");
    string_type = dlsym(RTLD_DEFAULT, "PyUnicode_Type");
    for (size_t i = 0; thread_state && initialized && code_line && frame_line && i < COUNT_OF(LAYOUTS); i++)
        if (LAYOUTS[i].minor == minor)
            return &LAYOUTS[i];
    return NULL;
}

void python_start(void)
{
    static int starts;
    const char *(*version)(void) = ADD(starts, 1) == 1 ? dlsym(RTLD_DEFAULT, "Py_GetVersion") : NULL;
    int minor;
    if (version && sscanf(version(), "3.%d", &minor) == 1) {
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
        uint32_t c = width == 1 ? ((const uint8_t *)data)[i]
                   : width == 2 ? ((const uint16_t *)data)[i] : ((const uint32_t *)data)[i];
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
    return code_line(code, (int)(field(frame, INSTRUCTION_311) - (code + BYTECODE_311)));
}

size_t python_stack(char *text, size_t room)
{
    enum { FILE_ROOM = 512, NAME_ROOM = 128, LINE_ROOM = 16 };
    char *state = LOAD(layout) && initialized() ? thread_state() : NULL;
    char *frame = state ? field(state, layout->frame) : NULL;
    if (frame && layout->through >= 0)
        frame = field(frame, layout->through);
    char *out = text;
    for (int depth = 0; frame && depth < MAX_DEPTH; frame = field(frame, layout->previous)) {
        char *code = (char *)((uintptr_t)field(frame, layout->code) & ~(uintptr_t)3); /* tag bits */
        if (text + room - out < FILE_ROOM + NAME_ROOM + LINE_ROOM)
            break;
        if (!code || field(code, TYPE) != code_type)
            continue;
        out = put_string(out, out + FILE_ROOM, field(code, layout->file));
        out = put_string(out, out + NAME_ROOM, field(code, layout->file + 8));
        out += snprintf(out, LINE_ROOM, "%d", line_of(frame, code)) + 1;
        depth++;
    }
    return (size_t)(out - text);
}
