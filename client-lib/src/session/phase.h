/* The process's phases. */
#ifndef CLIENT_SESSION_PHASE_H
#define CLIENT_SESSION_PHASE_H

#include <stdint.h>

/* As millimon_phase, spending at most `max_cost_ns` on pss and swap. It needs the guard. */
void phase_change(const char *string, int64_t max_cost_ns);

void phase_after_fork(void);

#endif
