/* Takes a script's messages, and sends them on as frames about the whole tree. It never waits. */
#ifndef CLI_OBSERVE_SCRIPT_LISTENER_H
#define CLI_OBSERVE_SCRIPT_LISTENER_H

#include "cli/observe/tree/usage.h"

enum { LISTENER_CALLERS = 64 };

struct listener {
    struct tree_usage *usage;
    int ready; /* readable when listener_serve has work; -1: closed */
    int socket;
    int callers[LISTENER_CALLERS]; /* connected, and yet to speak */
    size_t caller_count;
    int64_t start_ns;
    uint64_t phases;
};

/* With a NULL `family`, or after a notice, it stays closed, and the other calls are harmless. */
void listener_open(struct listener *listener, const uint8_t *family, struct tree_usage *usage);
void listener_serve(struct listener *listener);

/* Ends the open phase with the tree's last sample. */
void listener_close(struct listener *listener, const struct sample *last);

#endif
