/* The layout of the scratch file: a header, followed by typed chunks.
 *
 * This is its only description. harness/record/capture/layout.py reads this text, so keep to what is here
 * already: enums, fixed-width integers, pointers, arrays and earlier structures. A `position` is an
 * offset from the start of the file, and 0 is none. Pointers mean nothing outside the process. */
#pragma once

#include <stdint.h>

enum { LAYOUT_MAGIC = 0x354b424c, FIRST_CHUNK = 2096 };
enum { MAX_HIGHS = 32, MAX_CHECKPOINTS = 256, MAX_FLOORS = 32, MAX_SHARES = 64, MAX_RANGE_NAME = 96 };
enum { MAX_LEVELS = 128, LEVEL_TICK_BITS = 21 }; /* a tick is 2 ms */
enum { MAX_DEVICES = 64, DEVICE_UNKNOWN = -1 };
enum { USE_UNKNOWN = -1 };
enum { WHOLE_PROCESS = -1 }; /* as a holder's site */

enum status { STATUS_STARTING, STATUS_ATTACHED, STATUS_FULL };
enum meter { METER_DEVICE, METER_PROCESS, METERS };
enum chunk_type {
    CHUNK_UNREAD,
    CHUNK_ENTRIES,
    CHUNK_SITE,
    CHUNK_MODULE,
    CHUNK_CHECKPOINTS,
    CHUNK_MARK,
    CHUNK_CAUSE,
    CHUNK_DEVICE,
    CHUNK_FUNCTION,
    CHUNK_POOL,
    CHUNK_HOLDER,
    CHUNK_SCOPE,
    CHUNK_RANGE
};
enum mark_type { MARK_EXIT, MARK_OUT_OF_MEMORY };
enum state { UNUSED, LIVE, TORN_DOWN, FREED, FREED_LATE }; /* the last: only after its scope had ended */
enum warning { WARNING_NONE, WARNING_COUNTER, WARNING_EVENTS, WARNING_HOOK };

enum trait {
    IN_PEAK = 1,  /* its bytes are on the device, and count towards the peak of its pool or process */
    IN_METER = 2, /* the meters are expected to show exactly its bytes */
    ON_HOST = 4,
    PRICED = 8,         /* a handle: its bytes are what the meter showed for it */
    PRICE_UNKNOWN = 16, /* that reading was disturbed, or not taken */
    UNLISTED = 32,      /* a source's own bookkeeping */
    OUTLIVES = 64,      /* its context's teardown does not end it, and it is priced afresh in the next */
    CAPTURED = 128,     /* of a site: it allocates while a graph is being captured */
};

struct chunk {
    int64_t type, size; /* the size includes these two fields */
};

struct moment {
    int64_t ns, launches, copies, waits;
    int64_t allocations; /* of the whole process: the clock by which uses and allocations are put in order */
};

struct device_level {
    int64_t held_bytes, peak_bytes;
};

/* Each of the first three cache lines has its own writers, so that they do not slow each other. */
struct header {
    int64_t magic, status, unmetered;
    int64_t frozen, frozen_ns; /* set from outside just before the program is stopped */
    int64_t started_ns, exiting, peak_serial;

    int64_t launches, copies, waits;
    int64_t pid, parent, used, contexts, sites_full;

    int64_t held_bytes, peak_bytes; /* every thread writes these, so they start a cache line of their own */
    int64_t allocations, peak_ns, peak_allocations;
    int64_t unseen_use; /* the allocations before the last launch whose arguments could not be read */
    int64_t padding[9];
    int64_t unfinished_captures;
    int64_t readings;
    int64_t failed[METERS]; /* readings that a meter could not give */
    int64_t total[METERS];  /* change since context creation, summed over lifetimes */
    int64_t shared;         /* another process was seen on one of the devices */

    int64_t context_bytes;                             /* what the process held just after its first context was made */
    int64_t pool_reserved, graph_reserved, live_bytes; /* as of the last reading */
    int64_t torn_down;     /* device bytes that died with a context while another lived on */
    int64_t python_unread; /* the minor version of a CPython whose frames cannot be read */
    int64_t exit_status;   /* what it gave to `exit`, once it is exiting */
    int64_t worker;        /* its rank under torchrun or MPI, or -1 */
    char program[512];
    struct device_level devices[MAX_DEVICES]; /* by ordinal */
};

/* An allocator that hands out parts of the driver's blocks. Figures that it does not give are -1. */
struct pool {
    char name[16];
    int64_t warning; /* why its sites cannot be trusted */
    int64_t closed;  /* the program's work is over, and releases no longer count */
    int64_t held_bytes, peak_bytes, peak_serial, peak_ns, peak_allocations;
    int64_t counter;                 /* the framework's own figure for held_bytes, when last compared */
    int64_t reserved, most_reserved; /* what it says that it took from the driver */
    int64_t other_streams;           /* how much of that it took for streams other than its busiest */
    int64_t sees_host;               /* its pinned memory is hooked too */
    int64_t last_failure;            /* position of a mark */
};

/* Where each source's numbers for `keys` begin. */
enum { KEYS_DRIVER = 0, KEYS_OPENACC = 64, KEYS_TENSORS, KEYS_OPENMP, KEYS_REGIONS, KEYS_PINNED, KEYS_HEAP };

/* A block or handle. What a launch looks at comes first. */
struct entry {
    uint64_t address, extent; /* the words that name it; the extent is 0 while it is not in the index */
    struct entry *lower, *higher;
    int64_t used;         /* the process's allocations before its last use, or USE_UNKNOWN */
    struct entry *target; /* what it is a part or a view of, which is used when it is */
    struct referents *referents;
    uint32_t site; /* position */
    uint8_t state, keys, device, traits;

    uint64_t key;
    struct entry *next;
    int64_t bytes;
    int64_t serial, nth; /* the number of its allocation in the process, and in its site */
    int64_t freed;       /* its site's allocations before its release */
    int64_t work;        /* the launches before its allocation; or, if there were none, minus the copies */
    uint64_t context;    /* whose teardown ends it; 0 if none does */
    uint64_t reach;      /* the furthest offset in it that the GPU was given, outside any known part */

    struct entry *sibling; /* these two are the source's own */
    void *notes;
    uint32_t scope, range; /* positions of those in which it was allocated */
    uint32_t label;        /* position of the site that names it, if that is not its own */
    int32_t references;
    uint8_t in_table; /* a table of pointers has held its address */
};

struct tally {
    int64_t count, bytes;
};

/* A moment at which a site held more bytes than ever before. */
struct high {
    struct moment at;
    int64_t bytes;
};

struct frame {
    int64_t module, offset; /* the module's position. In Python: the function's position, and the line */
};

/* Followed by its native frames, its Python frames and its label. */
struct site {
    char api[64], cause[16], kind[16];
    int64_t ready, traits, stackless;
    int64_t pool;   /* position; 0 for the driver */
    int64_t device; /* its ordinal, or DEVICE_UNKNOWN */
    int64_t frame_count, python_count, label_size;
    int64_t allocated, freed, smallest, largest;
    int64_t steps;             /* allocations with work since the one before */
    int64_t outgrown;          /* allocations that were larger than any before */
    struct moment first, last; /* of its allocations */
    struct tally live, most;
    int64_t longest_life;                 /* in its own allocations, of what it released before the last of them */
    int64_t longest_since;                /* the same, of what it has released since */
    int64_t highs, rises, high_shift;     /* an array's position; an element is the last of 1 << high_shift rises */
    struct entry *spare, *spare_unlisted; /* released entries, which stay readable until it needs them again */
    struct tally held, at_peak;           /* its share of the total; `held` if the serial is old */
    int64_t peak_serial;
    int64_t idle_bytes, idle_serial; /* what it held at that peak and has released since, without another use */
    int64_t next_look;               /* the count of tensors at which their holder is next looked for */

    int64_t handed_over; /* a test left some of its entries to a fixture */
    int64_t range;       /* position of the innermost that all its allocations were in */
    /* What it held at the end of each stretch of 1 << level_shift ticks. There is no array while all are 0. */
    int64_t levels, level_count, level_shift;

    int64_t charged[METERS]; /* the meters' change during its calls */
    int64_t disturbed;       /* calls with no reading of their own */
    int64_t bad_frees;       /* calls that the driver refused, for an address that was no block's */
    int64_t local_bytes, stack_bytes, heap_bytes; /* limits that the call raised or relied on */
    int64_t guess_bytes, guess_until; /* where sizes are learnt late: the last, and the count it serves up to */

    uint64_t hash;
    int64_t lock;
};

struct checkpoint {
    struct moment at;
    int64_t total[METERS], live_bytes;
    int64_t host_private, host_data; /* resident private memory; the size of writable mappings */
    int64_t site;                    /* position of the call that happened to be running */
};

struct checkpoints {
    int64_t count, interval_ns;
    struct checkpoint points[MAX_CHECKPOINTS];
};

struct share {
    int64_t site;
    struct tally held;
};

/* All that follows `at` is for a failed allocation. */
struct mark {
    int64_t type;
    struct moment at;
    int64_t bytes, site;
    int64_t pool_held, pool_reserved;
    int64_t device_free, device_total, process_bytes;
    struct share largest[MAX_SHARES];
};

/* Followed by what keeps the site's blocks alive, as JSON. */
struct holder {
    int64_t site, scope; /* the scope at whose end it was found, or 0 for the program's end */
};

/* A test or a fixture. Its figures are of the entries that were allocated in it. */
struct scope {
    int64_t line; /* the offset in the journal of the line that began it */
    int64_t began_ns, ended_ns, closed;
    int64_t held_bytes;  /* in all memory spaces, handles included */
    int64_t level, peak; /* of blocks on the device; the level may have passed the peak */
    int64_t guessed;     /* some of its entries were recorded before their sizes were known */
    int64_t lock;
    struct scope *next;
};

/* All ranges of one name under one parent, from the first one's start to the last one's end. */
struct range {
    int64_t parent, began_ns, ended_ns, count;
    int64_t varies; /* the numbers in its name do */
    char name[MAX_RANGE_NAME];
};

struct floor {
    int64_t total[METERS];
};

/* The net change of all calls with one cause, noted each time that one destroys a handle. */
struct cause {
    char name[16];
    int64_t total[METERS];
    int64_t cycles, shift; /* a floor is the least total in 1 << shift cycles */
    struct floor floors[MAX_FLOORS];
};

struct device_record {
    char uuid[48], name[128], driver[32];
    int64_t ordinal, capability, memory_bytes, cuda_version;
    int64_t threads;       /* that can be resident at once: each gets local memory */
    int64_t integrated;    /* its memory is the host's */
    int64_t context_bytes; /* what the process held on it just after its first context there was made */
    int64_t total[METERS]; /* its share of the header's */
};
