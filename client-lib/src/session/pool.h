/* The process's boards, which threads take and give back. All but the last of these take the
 * session's lock. */
#ifndef CLIENT_SESSION_POOL_H
#define CLIENT_SESSION_POOL_H

#include "client-lib/src/boards/recorder.h"
#include "client-lib/src/host/clock.h"

/* A board's private side. It outlives its thread, and passes with the board to a later one. */
struct thread {
    struct thread_clock clock;
    struct recorder recorder;
    struct thread *next_free;
    bool held; /* under the session's lock */
};

/* For the calling thread. NULL if there is no room for another. */
struct thread *pool_take(void);
void pool_give_back(struct thread *thread);

/* Brings a few boards' names up to date: a thread is often named after it has begun to work. */
void pool_refresh_names(void);

/* Frees every `struct thread`. */
void pool_after_fork(void);

#endif
