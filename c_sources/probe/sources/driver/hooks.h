/* What the probe does about each driver call. */
#ifndef LEAKCOV_HOOKS_H
#define LEAKCOV_HOOKS_H

#include <cupti.h>

#include "kinds.h"
#include "turns.h"

enum policy {
    BATCHED, /* the ledger explains it: metered while its account is new, and then in batches */
    POOLED,  /* the same, but a pool's own count of reserved bytes explains it */
    AROUND,  /* metered before and after, and the change booked to its account */
    FIRST,   /* as AROUND, the first time that it is called on a given object */
    LAUNCH,  /* as FIRST, and advances the clock of launches */
    COPY,    /* advances the clock of copies */
    WAIT,    /* advances the clock of waits */
    BLOCKING_COPY, /* advances both of those */
    QUIET,   /* never metered */
};

struct hook;

/* One driver call in progress. */
struct call {
    const struct hook *hook;
    const char *params, *kernel;
    CUcontext context, first_context;
    struct entry *taken;
    struct entry *payer; /* the handle whose price includes what this call takes */
    struct account *account;
    bool nested;   /* the driver made it, inside another */
    bool metered;
    bool fresh;    /* its account is new */
    bool recycled; /* it destroyed a handle */
    struct turn turn;
    int64_t stack_before;
};

struct hook {
    const char *name;
    CUpti_CallbackId id;
    enum policy policy;
    const char *cause;
    enum kind_id kind;
    void (*before)(struct call *), (*after)(struct call *); /* `after` runs on success only */
    size_t a, b, c; /* offsets of the arguments that the decoder needs, in its own order */
};

#define ARGUMENT(call, type, which) (*(type const *)((call)->params + (call)->hook->which))

extern const struct hook HOOKS[];
extern const size_t HOOK_COUNT;

#endif
