/* The calling thread's Python stack, if the program is CPython. */
#pragma once

#include "scratch.h"

enum { MAX_PYTHON_FRAMES = 256 };

struct python_stack {
    uint64_t hash;        /* 0 if there are no frames */
    char *own, *borrowed; /* innermost frames: this thread's, and those of the thread that it works for */
};

void python_start(void);
/* The minor version of a CPython whose frames cannot be read, or else 0. */
int python_unread(void);

/* An address in the interpreter's own code, or 0. */
uintptr_t python_interpreter(void);

/* While one thread waits for workers, their stacks continue with its own. */
void python_become_worker(void);
void python_await_workers(void);
void python_workers_done(void);

/* Cheap enough for each allocation: it reads no name and no line. Each capture needs its release. */
struct python_stack python_capture(void);
void python_release(struct python_stack stack);
/* Writes the frames, innermost first, and returns their count. */
int python_describe(struct python_stack stack, struct frame *frames);
/* Equal for frames of the same function and line. */
uint64_t python_frame_hash(struct frame frame);
