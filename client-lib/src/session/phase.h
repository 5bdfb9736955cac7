/* Phases and marks. The functions that make them are in millimon.h. */
#ifndef CLIENT_SESSION_PHASE_H
#define CLIENT_SESSION_PHASE_H

#include <stdint.h>

/* Ends the current phase, if there is one, spending at most `max_cost_ns` on pss and swap. */
void phase_finish(int64_t max_cost_ns);

void phase_after_fork(void);

#endif
