/* What the probe does about each driver call. */
#pragma once

#include "abi.h"
#include "kinds.h"
#include "quiescence.h"

enum policy {
    BATCHED,       /* the live table explains it: metered while its site is new, and then in batches */
    POOLED,        /* the same, but a pool's own count of reserved bytes explains it */
    AROUND,        /* metered before and after, and the change charged to its site */
    FIRST,         /* as AROUND, the first time that it is called on a given object */
    LAUNCH,        /* as FIRST, and advances the clock of launches */
    COPY,          /* advances the clock of copies */
    WAIT,          /* advances the clock of waits */
    BLOCKING_COPY, /* advances both of those */
    QUIET,         /* never metered */
    STARTS,        /* opens the capture */
    HANDS_OUT,     /* returns a function of the driver's, which may need a hook */
};

/* Every hooked call takes integers and pointers, or a structure that is passed in memory. So one
 * signature serves them all: it hands on more words than any of them has. */
enum { WORDS = 16 };
#define EACH_WORD(X) X(0), X(1), X(2), X(3), X(4), X(5), X(6), X(7), X(8), X(9), X(10), X(11), X(12), X(13), X(14), X(15)
#define WORD_PARAMETER(n) uint64_t word##n
typedef int driver_call(EACH_WORD(WORD_PARAMETER));

struct call;

struct hook {
    const char *name;
    enum policy policy;
    const char *cause;
    enum kind_id kind;
    void (*before)(struct call *), (*after)(struct call *); /* `after` runs on success only */
    uint8_t a, b, c;   /* positions of the arguments that the decoder needs, in its own order */
    const char *names; /* a letter for each of its first arguments; naming.c has their meanings */
};

/* One way to a function of the real driver. */
struct slot {
    driver_call *real;
    const struct hook *hook;
    bool per_thread; /* for it, the null stream is the thread's own */
};

/* One driver call in progress. */
struct call {
    const struct hook *hook;
    const uint64_t *words;
    handle_t context;
    struct entry *taken;
    struct entry *payer; /* the handle whose price includes what this call takes */
    struct site *site;
    int device;
    bool has_device; /* without this, it is about the current one */
    bool per_thread;
    bool metered;
    bool spared;         /* it would have been metered, but the meter has used up its share of the run */
    bool repeats;        /* only its first use of this object is metered, and that is past */
    bool began_metering; /* it made its device's first context, which is not the program's loss */
    bool fresh;          /* its site is new */
    bool recycled;       /* it destroyed a handle */
    struct turn turn;
    int64_t stack_before;
};

#define ARGUMENT(call, type, which) ((type)(call)->words[(call)->hook->which])

/* Makes the call, and records it. */
int dispatch(const struct slot *slot, const uint64_t *words);
