/* The journal in which a test runner says where its tests begin and end. */
#pragma once

#include "scratch.h"

/* A runner may start its journal before the capture is opened, or after. */
void journal_expect(const char *folder);
void journal_look(void);
/* Reads what is new, and returns the innermost open scope, or NULL. */
struct scope *journal_follow(void);
/* The fixture that began at this line, while it is in use. */
struct scope *journal_paused(int64_t line);
