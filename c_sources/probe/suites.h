/* The door for what divides a run: tests, fixtures and ranges. Any thread may call these. */
#pragma once

#include "core/scratch.h"

/* The test or fixture that is running, or NULL. */
struct scope *track_current_scope(void);
/* A runner that says so after each line spares the probe a look at the journal with every event. */
void track_journal_written(void);
/* Whether a test runner has been noticed. It is cheap enough for every call. */
bool track_in_suite(void);
/* A new entry turns out to be no part of its test's own memory. NULL is allowed. */
void track_disown(struct entry *entry);
/* A test's entry becomes that of the fixture which began at this line of the journal. NULL is allowed. */
void track_hand_over(struct entry *entry, int64_t line);

/* NULL stands for no name, or for one too many. */
struct range_name *range_named(const char *text);
/* A pushed range holds for its own thread, and a started one for all. */
void range_push(struct range_name *name);
void range_pop(void);
uint64_t range_start(struct range_name *name);
void range_end(uint64_t id);
/* The calling thread's innermost, or NULL. */
struct range *range_current(void);
