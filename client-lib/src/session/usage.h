/* The process's CPU, memory, threads and I/O over time. */
#ifndef CLIENT_SESSION_USAGE_H
#define CLIENT_SESSION_USAGE_H

#include <stdint.h>

/* Adds a FRAME_USAGE to the journal, spending at most `max_cost_ns` on pss and swap. */
void usage_record(int64_t max_cost_ns);

void usage_after_fork(void);

#endif
