/* The recording of this process: what all of the library's calls share. */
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
    struct lock lock;
    /* Both are released after the fields below are set; they pair with the acquires below. */
    _Atomic int state;
    _Atomic bool opened;
    _Atomic int failure; /* why it could not be opened */
    /* A fork sets it and then reads `opened`; opening does the reverse. One sees the other. */
    _Atomic bool forked;
    bool threadless; /* no fork handler ran, so libc may be unable to create a thread */
    _Atomic bool helper_running;
    /* A futex rather than an eventfd, which the host could close. The increment pairs with the
     * helper's load before each step, which so sees whatever it was woken for. */
    _Atomic uint32_t wakes;
    /* Which of the events' settings were given. Each is released after its value. */
    _Atomic bool wall_offset_given;
    _Atomic uint32_t stats_given;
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

/* Whether a call at `place` interrupts a guarded one. If that one is gone, it is abandoned. */
bool session_interrupted(uintptr_t place);

/* Leaves the guard of a call that will never finish, if there is one and it holds no lock, and
 * counts the call. */
void session_abandon_call(void);

/* Enters the guard. False: the thread is inside already, and the call must be dropped. */
bool session_guard(uintptr_t place);

/* Fills in the header of `frame`, and adds it to the journal. */
void session_record(void *frame, uint16_t type, size_t size);

/* These three take no lock. */
void session_refuse(void); /* counts something that was dropped */
void session_wake_helper(void);
enum session_state session_switch_off(void); /* for good; returns the state before */

#endif
