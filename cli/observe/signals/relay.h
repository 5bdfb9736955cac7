/* Gives the command each signal that it would have got without `run`, once, and shows the caller
 * when it stops or is interrupted. */
#ifndef CLI_OBSERVE_SIGNALS_RELAY_H
#define CLI_OBSERVE_SIGNALS_RELAY_H

#include "cli/observe/signals/bridge.h"
#include "cli/observe/signals/sigterm.h"
#include "cli/observe/tree/procfs.h"

struct relay {
    const struct child *child;
    struct bridge bridge;
    struct pids *strangers;
    struct held_signal *held; /* oldest first */
    size_t held_count;
    int stop_request;        /* the last stop signal that this program got, until a SIGCONT */
    enum sigterm sigterm;    /* in the last call of relay_serve */
    bool is_told_to_end;     /* likewise: a signal for that is held, and has yet to be passed on */
    bool caller_interrupted; /* a SIGINT came that has most likely reached the caller too */
};

/* Starts children of this program. The pid of any later one is added to `strangers`. */
void relay_open(struct relay *relay, const struct child *child, struct pids *strangers);

/* Passes signals on, and stops this program if the command has stopped. Returns when to call it
 * again, unless the child's `signals` is readable before. Each call also looks for a change of
 * process group. */
int64_t relay_serve(struct relay *relay);

/* Once the command has ended. */
void relay_close(struct relay *relay);

/* Gives the status to exit with, unless this program has to die as the command did. */
int relay_exit_status(const struct relay *relay, int wait_status);

#endif
