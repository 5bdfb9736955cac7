/* A pidfd tells of a death even while a forked child holds the socket open. */
#ifndef INGEST_SOCKET_EXIT_WATCH_H
#define INGEST_SOCKET_EXIT_WATCH_H

#include <uv.h>

#include "daemon/model/jobs/stream.h"

struct exit_watch;

/* Calls `on_ended`, with `context` as the handle's data, when the stream's peer exits. Returns 0,
 * -ESRCH if the pid is free or another process's by now, or why it cannot be watched. */
int exit_watch_start(uv_loop_t *loop, struct stream *stream, uv_poll_cb on_ended, void *context,
                     struct exit_watch **out);
bool exit_watch_fired(const struct exit_watch *watch);
/* Leaves NULL, which it also takes. */
void exit_watch_stop(struct exit_watch **watch);

#endif
