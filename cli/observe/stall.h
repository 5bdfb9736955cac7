/* Notices when a tree makes no progress: every thread stays in one wait with no time limit, and not
 * for the terminal, or its rank stays in one MPI call. */
#ifndef CLI_OBSERVE_STALL_H
#define CLI_OBSERVE_STALL_H

#include "cli/observe/tree/tree.h"
#include "cli/observe/tree/waits.h"
#include "cli/observe/uplink.h"

/* Set the first two, and zero the rest. */
struct stillness {
    int64_t patience_ns;
    const struct mailbox *mailbox; /* may be NULL */
    unsigned generation;           /* the tree's */
    int64_t regrouped_ns;          /* when that last changed */
    int64_t surveyed_ns;           /* the start of the last stillness whose waits were looked at */
    bool is_stalled;               /* since then */
};

/* Call it after each sample. True if a stall has just been found. */
bool stall_check(struct stillness *stall, struct tree *tree, struct uplink *uplink, int64_t now_ns);

/* For a daemon that may have lost it. */
void stall_repeat(const struct stillness *stall, struct uplink *uplink);

#endif
