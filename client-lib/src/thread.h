/* Gives each thread a board, and is the way in to it: millimon_begin and its kin. */
#ifndef CLIENT_THREAD_H
#define CLIENT_THREAD_H

#include <stdbool.h>

/* Once in the life of a program. Returns 0 or a negative errno. */
int thread_prepare(void);

/* Brings a few boards' names up to date: a thread is often named after it has begun to work. */
void thread_refresh_names(void);

/* Whether the caller is a signal handler that interrupted an update of its thread's board. */
bool thread_interrupted(void);

void thread_after_fork(void);

#endif
