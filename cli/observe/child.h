/* The command under `run`: starting it as the shell would have. */
#ifndef CLI_OBSERVE_CHILD_H
#define CLI_OBSERVE_CHILD_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#include "proto/frames/frame.h"

struct child {
    char **command;
    pid_t pid;
    int gate;    /* it execs when this is written to or closed */
    int signals; /* those sent to this program, which blocks them all */
    /* Shared with the child, which puts its peak rss there just before the exec. */
    int64_t *image_kb;
    bool is_piped; /* its standard output or error is a pipe */
    sigset_t mask; /* as this program got them */
    struct sigaction on_child;
};

/* Call it first: from here on a closed or broken standard stream does this program no harm. */
void child_prepare(struct child *child, char **command);

/* Makes this program a subreaper, and forks the child, held. Returns 0 or a negative errno. */
int child_start(struct child *child, const uint8_t family[FRAME_ID_BYTES]);
void child_release(struct child *child);

/* Becomes the command, or exits with 127 or 126. */
_Noreturn void child_exec(const struct child *child);

/* Fills closed standard streams, so that no later descriptor is taken for one. An exec closes them
 * again. */
void child_fill_streams(void);

#endif
