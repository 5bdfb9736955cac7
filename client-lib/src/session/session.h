/* The recording of this process, from its first use of the library to its stop. */
#ifndef CLIENT_SESSION_SESSION_H
#define CLIENT_SESSION_SESSION_H

#include "client-lib/src/host/guard.h"
#include "client-lib/src/host/sampler.h"
#include "client-lib/src/transport/link.h"

enum session_state { SESSION_NEW, SESSION_RUNNING, SESSION_STOPPED };

/* Once opened it is never taken apart, except in a forked child: other threads may still be in a
 * call when one stops it or exits. */
struct session {
    /* For starting, names, phases, the arena and the list of boards. Taken before any other. */
    pthread_mutex_t lock;
    /* Both are released after the fields below are set; they pair with the acquires below. */
    _Atomic int state;
    _Atomic bool opened;
    _Atomic int failure; /* why it could not be opened */
    /* A fork sets it and then reads `opened`; opening does the reverse. One sees the other. */
    _Atomic bool forked;
    pid_t pid;
    bool ticks_trusted;
    struct shared_header *header;
    struct sampler sampler;
    struct journal journal;
    struct arena arena;
    struct settings settings;
    struct hello hello;
    struct link link;
};

extern struct session session;

static inline bool session_running(void)
{
    return LOAD_ACQUIRE(session.state) == SESSION_RUNNING;
}

static inline bool session_opened(void)
{
    return LOAD_ACQUIRE(session.opened);
}

/* Installs the handlers for fork and exit, once. Needed before any lock is taken, because another
 * module's constructor may call the library before its own has run. */
void session_prepare(void);

/* Enters the guard, starting the session if this is the first use. False: drop the call. */
bool session_enter(struct guard *guard);

/* Fills in the header of `frame`, and adds it to the journal. */
void session_record(void *frame, uint16_t type, size_t size);

/* Counts something that a limit turned away. It takes no lock. */
void session_refuse(void);

/* Turns every later call into nothing, and returns the state before. It takes no lock. */
enum session_state session_switch_off(void);

/* Stops, and tells the daemon how. `exit_code` counts only for SHARED_EXITED. */
void session_stop(enum shared_state how, int exit_code);

#endif
