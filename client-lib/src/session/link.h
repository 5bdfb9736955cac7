/* The connection to the daemon. Whichever thread needs progress makes it: usually the helper, but
 * also one that starts, flushes, stops or adds a segment. */
#ifndef CLIENT_SESSION_LINK_H
#define CLIENT_SESSION_LINK_H

#include "client-lib/src/host/common.h"

enum { LINK_BATCH_BYTES = 32 << 10 }; /* a longer frame could never be sent */

enum link_state {
    LINK_DOWN,    /* not connected */
    LINK_DRAINED, /* everything has been sent */
    LINK_MORE,    /* call again at once */
    LINK_FULL,    /* call again when the socket is writable */
    LINK_LATER,   /* another thread is at work, or the kernel is short of something */
};

enum link_urgency { LINK_UNLESS_BUSY, LINK_ALWAYS };

/* Readies the link of a session whose settings are loaded, and completes its hello. */
void link_open(void);

/* Reads replies, connects if need be, and sends a bounded amount, new segments first. It never
 * waits for the daemon, and for another thread's step only if the urgency says so. */
enum link_state link_step(enum link_urgency urgency);

/* Waits until another step may be useful, or for `timeout_ns`. */
void link_wait(enum link_state state, int64_t timeout_ns);

/* Steps until the daemon has the segments. It reads the rest from them, so no reply is needed. */
void link_hand_over(int64_t deadline_ns);

/* 0 when connected, else a negative errno. */
int link_status(void);

/* Asks the daemon to store everything so far, and gives a token for the request. The result is 0
 * once that is done, the daemon's refusal, or -EAGAIN. */
uint64_t link_request_flush(void);
int link_flush_result(uint64_t token);

void link_after_fork(void);

#endif
