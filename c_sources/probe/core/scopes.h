/* Tests, fixtures and ranges: in which of them each entry was allocated, and what each of them holds. */
#pragma once

#include "../suites.h"
#include "../track.h"

/* Stamps an entry that is about to be allocated. */
void scopes_stamp(const struct site *site, struct entry *entry);
/* Call with the site locked, before its allocation is counted. */
void scopes_note_range(struct site *site, const struct entry *entry);
/* The entry's bytes change by this much: at its allocation, when it is resized, and at its end. */
void scopes_hold(const struct entry *entry, int64_t bytes);
bool scopes_outlived(const struct entry *entry);
