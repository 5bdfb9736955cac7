/* A thread's way in to its own board: millimon_begin and its kin. */
#ifndef CLIENT_API_THREAD_H
#define CLIENT_API_THREAD_H

#include <stdbool.h>

/* Once in the life of a program. Returns 0 or a negative errno. */
int thread_prepare(void);

/* Whether the caller is a signal handler that interrupted an update of its thread's board. */
bool thread_interrupted(void);

void thread_after_fork(void);

#endif
