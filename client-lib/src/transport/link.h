/* The connection to the daemon. Nothing here waits, and whichever thread needs progress makes it:
 * usually the helper, but also one that starts, flushes or stops. */
#ifndef CLIENT_TRANSPORT_LINK_H
#define CLIENT_TRANSPORT_LINK_H

#include "client-lib/src/host/settings.h"
#include "client-lib/src/transport/outbox.h"

enum link_state {
    LINK_DOWN,    /* not connected */
    LINK_DRAINED, /* everything has been sent */
    LINK_MORE,    /* call again at once */
    LINK_FULL,    /* call again when the socket is writable */
    LINK_LATER,   /* another thread is at work, or the kernel is short of something */
};

struct link {
    pthread_mutex_t lock;
    const struct settings *settings;
    struct descriptor socket;
    _Atomic int status;  /* 0 when connected, else a negative errno */
    _Atomic int refusal; /* the daemon's, until the next connection */
    /* Raised with release after what is to be flushed; pairs with the sender's acquire. */
    _Atomic uint64_t requested_token;
    _Atomic uint64_t stored_token; /* the highest that the daemon has acknowledged */
    _Atomic bool handed_over;      /* after the last step, the daemon could get at everything */
    bool first_segment_sent;
    int64_t retry_ns;     /* after a refusal */
    struct parcel parcel; /* what remains of the one being sent */
    size_t received;
    uint8_t replies[2048];
    struct outbox outbox;
};

void link_init(struct link *link, const struct settings *settings, const struct hello *hello,
               const struct arena *arena, struct journal *journal);

/* Reads replies, connects if need be, and sends a bounded amount. */
enum link_state link_step(struct link *link, int64_t now_ns);

/* Waits until another step may be useful, or for `timeout_ns`. */
void link_wait(const struct link *link, enum link_state state, int64_t timeout_ns);

#endif
