/* The stream of frames to the daemon. It reconnects by itself, and only uplink_flush waits. */
#ifndef CLI_OBSERVE_UPLINK_H
#define CLI_OBSERVE_UPLINK_H

#include "cli/observe/backlog.h"
#include "proto/sender/sender.h"

enum { UPLINK_HELLO_BYTES = sizeof(struct frame_hello) + 3 * (FRAME_MAX_TEXT_BYTES + 1) };

struct uplink {
    const char *socket; /* NULL: frames go nowhere */
    int fd;
    unsigned connections; /* made so far */
    int64_t retry_ns, read_ns;
    struct backlog backlog;
    char hello[UPLINK_HELLO_BYTES];
    size_t hello_size;
    struct sender_replies replies;
    bool flush_sent, flushed;
    char refusal[512]; /* the daemon's last ERROR; not safe for a terminal */
};

/* `socket` may be NULL, and must outlive the link. The caller then fills in `hello`. */
void uplink_init(struct uplink *uplink, const char *socket);
void uplink_close(struct uplink *uplink);

/* Queues a numbered frame. `fixed` starts with a header, which is filled in here. */
void uplink_queue(struct uplink *uplink, enum frame_type type, const void *fixed, size_t fixed_size,
                  const void *rest, size_t rest_size);

/* Connects, sends and takes acknowledgements, as far as that needs no waiting. */
void uplink_pump(struct uplink *uplink, int64_t now_ns);

/* Whether the daemon has stored everything by the deadline. Queue nothing after it. */
bool uplink_flush(struct uplink *uplink, int64_t deadline_ns);

#endif
