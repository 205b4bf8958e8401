#include "causes.h"

#include <stdio.h>
#include <string.h>

enum { MAX_CAUSES = 32 };

static struct cause *causes[MAX_CAUSES];

static struct cause *cause_named(const char *name)
{
    for (int i = 0; i < MAX_CAUSES; i++) {
        if (!causes[i] && (causes[i] = scratch_add(CHUNK_CAUSE, sizeof(struct cause))))
            snprintf(causes[i]->name, sizeof causes[i]->name, "%s", name);
        if (!causes[i] || !strcmp(causes[i]->name, name))
            return causes[i];
    }
    return NULL;
}

static void lower(struct floor *floor, const int64_t total[METERS])
{
    for (int m = 0; m < METERS; m++)
        if (total[m] < floor->total[m])
            floor->total[m] = total[m];
}

/* A floor keeps the lowest total of its cycles, so a sawtooth reads as flat however they fall. */
static void end_cycle(struct cause *cause)
{
    if (cause->cycles >> cause->shift == MAX_FLOORS) {
        for (int i = 0; i < MAX_FLOORS / 2; i++) {
            cause->floors[i] = cause->floors[2 * i];
            lower(&cause->floors[i], cause->floors[2 * i + 1].total);
        }
        cause->shift++;
    }
    struct floor *floor = &cause->floors[cause->cycles >> cause->shift];
    if (cause->cycles % (1LL << cause->shift) == 0)
        memcpy(floor->total, cause->total, sizeof floor->total);
    lower(floor, cause->total);
    cause->cycles++;
}

void causes_add(const char *name, const int64_t change[METERS], bool recycled)
{
    struct cause *cause = cause_named(name);
    for (int m = 0; cause && m < METERS; m++)
        cause->total[m] += change[m];
    if (cause && recycled)
        end_cycle(cause);
}
