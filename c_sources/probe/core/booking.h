/* Carries an event to the ledger, the account's periods, and the peak. It happened `at` that moment, which for an
 * event from the backlog is in the past. track.h declares the bookings that never wait. */
#ifndef LEAKCOV_BOOKING_H
#define LEAKCOV_BOOKING_H

#include "../track.h"

/* `fields` is the whole entry, but for its step. NULL if the scratch file is full. */
struct entry *book_birth(struct entry *fields, struct moment at);
/* The entry has been taken out of the ledger. */
void book_release(struct entry *entry, struct moment at);
void book_read(struct entry *entry);

#endif
