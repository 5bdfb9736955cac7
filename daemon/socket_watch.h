/* Notices when a socket file is deleted under the daemon, as by a logout or a cleaner of /tmp. */
#ifndef DAEMON_SOCKET_WATCH_H
#define DAEMON_SOCKET_WATCH_H

#include <uv.h>

#include "daemon/listeners.h"

struct socket_watch {
    /* The owner sets these. `mend` is called again and again until the files are in place. */
    const struct listeners *listeners;
    void (*mend)(void *context);
    void *context;

    uv_fs_event_t files[2];
    uv_timer_t timer;
};

void socket_watch_start(struct socket_watch *watch, uv_loop_t *loop);

#endif
