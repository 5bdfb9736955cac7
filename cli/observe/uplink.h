/* The stream of frames to the daemon. It reconnects by itself, and only uplink_finish waits. */
#ifndef CLI_OBSERVE_UPLINK_H
#define CLI_OBSERVE_UPLINK_H

#include "cli/observe/backlog.h"
#include "proto/sender/sender.h"

enum {
    UPLINK_HELLO_BYTES =
        sizeof(struct frame_hello) + 3 * (FRAME_MAX_TEXT_BYTES + 1) + sizeof(struct frame_identity)
};
enum { UPLINK_NOTICE_BYTES = 384 };

struct uplink_notice {
    const char *topic;
    char message[UPLINK_NOTICE_BYTES];
};

struct uplink {
    const char *socket;
    int fd;
    unsigned connections; /* made so far */
    int64_t retry_ns, read_ns;
    struct backlog backlog;
    char hello[UPLINK_HELLO_BYTES];
    size_t hello_size;
    struct sender_replies replies;
    struct uplink_notice *notices; /* the latest of each topic */
    size_t notice_count;
    bool flush_sent, flushed;
    char refusal[512]; /* the daemon's last ERROR; not safe for a terminal */
};

/* `socket` must outlive the link. The caller then fills in `hello`. */
void uplink_init(struct uplink *uplink, const char *socket);

/* Queues a numbered frame. `fixed` starts with a header, which is filled in here. */
void uplink_queue(struct uplink *uplink, enum frame_type type, const void *fixed, size_t fixed_size,
                  const void *rest, size_t rest_size);

/* Says why something is measured as it is, or not at all, unless that is the topic's present
 * message. `topic` is a literal. */
__attribute__((format(printf, 3, 4))) void uplink_notify(struct uplink *uplink, const char *topic,
                                                         const char *format, ...);

/* For a daemon that may have lost them. */
void uplink_repeat_notices(struct uplink *uplink);

/* Connects, sends and takes acknowledgements, as far as that needs no waiting. */
void uplink_pump(struct uplink *uplink, int64_t now_ns);

/* At the next pump, since the socket may lead to another daemon. */
void uplink_connect_anew(struct uplink *uplink);

/* Ends the stream. Returns whether the daemon has stored everything, within a few seconds. If not,
 * it may be called again. It does not wait for a daemon to come back if the caller `can_restart`
 * it. */
bool uplink_finish(struct uplink *uplink, bool can_restart);

#endif
