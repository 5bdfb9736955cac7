/* Takes a script's cues, and sends them on as frames about the whole tree. It never waits. */
#ifndef CLI_OBSERVE_SCRIPT_LISTENER_H
#define CLI_OBSERVE_SCRIPT_LISTENER_H

#include "cli/observe/tree/usage.h"
#include "cli/observe/uplink.h"

enum { INTERCOM_CALLERS = 64 };

struct intercom {
    struct gauge *gauge;
    struct uplink *uplink;
    int ready; /* readable when intercom_serve has work; -1: closed */
    int listener;
    int callers[INTERCOM_CALLERS]; /* connected, and yet to speak */
    size_t caller_count;
    int64_t start_ns;
    uint64_t phases;
};

/* Returns 0 or a negative errno; the other calls are harmless either way. With a NULL `family` it
 * stays closed. */
int intercom_open(struct intercom *intercom, const uint8_t *family, struct gauge *gauge,
                  struct uplink *uplink);
void intercom_serve(struct intercom *intercom);

/* Ends the open phase with the tree's last sample. */
void intercom_close(struct intercom *intercom, const struct sample *last);

#endif
