/* Decides when the meters are read, and charges each change to the call that caused it. What moves
 * between such calls is left in the totals, for the judge to set against the live table. */
#pragma once

#include "hooks.h"

/* In this order. The call's own decoders run after the first, and before the last. */
void metering_decide(struct call *call);
void metering_before(struct call *call);
void metering_after(struct call *call);

bool metering_knows(handle_t context);
void metering_context_created(struct call *call, handle_t context); /* the call may be NULL */
void metering_context_ended(handle_t context);
void metering_exit(void);
/* A decoder for calls after which a kernel may need loading, or local memory, again. */
void metering_forget_objects(struct call *call);
/* A decoder for calls that are worth a reading, such as the program's own cuMemGetInfo. */
void metering_checkpoint(struct call *call);
