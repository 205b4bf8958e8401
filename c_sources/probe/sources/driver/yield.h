/* CUPTI takes one subscriber. A program that wants to be it must not fail because of the probe. */
#ifndef LEAKCOV_YIELD_H
#define LEAKCOV_YIELD_H

/* Has `step_aside` called just before any module loaded so far subscribes. */
void yield_to_subscribers(void (*step_aside)(void));

#endif
