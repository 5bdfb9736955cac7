/* The connection to the daemon. Whichever thread needs progress makes it: usually the helper, but
 * also one that starts, flushes, stops or adds a segment. */
#ifndef CLIENT_TRANSPORT_LINK_H
#define CLIENT_TRANSPORT_LINK_H

#include "client-lib/src/boards/arena.h"
#include "client-lib/src/boards/journal.h"
#include "client-lib/src/host/settings.h"
#include "client-lib/src/transport/hello.h"
#include "proto/sender/sender.h"

enum { LINK_BATCH_BYTES = 32 << 10 }; /* a longer frame could never be sent */

enum link_state {
    LINK_DOWN,    /* not connected */
    LINK_DRAINED, /* everything has been sent */
    LINK_MORE,    /* call again at once */
    LINK_FULL,    /* call again when the socket is writable */
    LINK_LATER,   /* another thread is at work, or the kernel is short of something */
};

enum link_urgency { LINK_UNLESS_BUSY, LINK_ALWAYS };

struct link {
    struct lock lock;
    const struct settings *settings;
    const struct hello *hello;
    const struct arena *arena;
    struct journal *journal;
    struct descriptor socket;
    _Atomic int status;  /* 0 when connected, else a negative errno */
    _Atomic int refusal; /* the daemon's, until the next connection */
    /* Raised with release after what is to be flushed; pairs with the sender's acquire. */
    _Atomic uint64_t requested_token;
    _Atomic uint64_t stored_token; /* the highest that the daemon has acknowledged */
    _Atomic bool handed_over;      /* after the last step, the daemon could get at everything */
    int64_t retry_ns;              /* after a refusal */
    /* What has been handed out for this connection. */
    struct link_progress {
        struct parcel {
            const uint8_t *bytes;
            size_t size;
            const struct descriptor *memfd; /* travels with the first byte, or NULL */
        } parcel;                           /* what remains of the frames being sent */
        bool resumed;
        bool first_segment_sent;
        unsigned segments;
        uint32_t definitions_bytes;
        uint64_t position;
        uint64_t flush_token;
        uint64_t waiting_token; /* a flush that goes once the journal is sent up to... */
        uint64_t waiting_position;
    } progress;
    struct sender_replies replies;
    uint8_t buffer[sizeof(struct frame_resume) + LINK_BATCH_BYTES];
};

void link_init(struct link *link, const struct settings *settings, const struct hello *hello,
               const struct arena *arena, struct journal *journal);

/* Reads replies, connects if need be, and sends a bounded amount, new segments first. It never
 * waits for the daemon, and for another thread's step only if the urgency says so. */
enum link_state link_step(struct link *link, enum link_urgency urgency);

/* Waits until another step may be useful, or for `timeout_ns`. */
void link_wait(const struct link *link, enum link_state state, int64_t timeout_ns);

/* Steps until the daemon has the segments. It reads the rest from them, so no reply is needed. */
void link_hand_over(struct link *link, int64_t deadline_ns);

#endif
