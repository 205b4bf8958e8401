/* Tensors' events that wait to be booked. track.h declares how a birth or a release gets there. */
#ifndef LEAKCOV_BACKLOG_H
#define LEAKCOV_BACKLOG_H

#include "../track.h"

/* Call before anything with these keys is looked at or booked, and with no lock of the core's held. */
void backlog_settle(int keys);
/* False if nothing with these keys waits, so that the read can be booked at once. */
bool backlog_defer_read(int keys, uint64_t key);

#endif
