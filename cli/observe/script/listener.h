/* Takes a script's messages, and sends them on as frames about the whole tree. It never waits. */
#ifndef CLI_OBSERVE_SCRIPT_LISTENER_H
#define CLI_OBSERVE_SCRIPT_LISTENER_H

#include "cli/observe/tree/usage.h"
#include "cli/observe/uplink.h"

enum { LISTENER_CALLERS = 64 };

struct listener {
    struct tree_usage *usage;
    struct uplink *uplink;
    int ready; /* readable when listener_serve has work; -1: closed */
    int socket;
    int callers[LISTENER_CALLERS]; /* connected, and yet to speak */
    size_t caller_count;
    int64_t start_ns;
    uint64_t phases;
};

/* Returns 0 or a negative errno; the other calls are harmless either way. With a NULL `family` it
 * stays closed. */
int listener_open(struct listener *listener, const uint8_t *family, struct tree_usage *usage,
                  struct uplink *uplink);
void listener_serve(struct listener *listener);

/* Ends the open phase with the tree's last sample. */
void listener_close(struct listener *listener, const struct sample *last);

#endif
