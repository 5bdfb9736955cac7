/* Sees to it that a daemon records the job. One that was started on demand lives in some job's
 * control group, and so a batch system may kill it at any time. */
#ifndef CLI_OBSERVE_SUPERVISOR_H
#define CLI_OBSERVE_SUPERVISOR_H

#include "cli/client/daemon.h"
#include "cli/observe/options.h"
#include "cli/observe/tree/tree.h"
#include "cli/observe/uplink.h"

struct supervisor {
    struct daemon_address address;
    struct daemon_note note;
    bool has_daemon, was_connected;
    bool keeps;               /* a report, for which any daemon is worth replacing */
    int64_t check_ns;         /* not before */
    int64_t missing_since_ns; /* 0: it is there */
};

/* Finds or starts a daemon, and if the command would not find it, sets MILLIMON_SOCKET. */
void supervisor_open(struct supervisor *supervisor, const struct options *options);

/* Call it often. If the daemon is gone, it starts another on the same history. Each of these
 * returns true if it has found a daemon anew, perhaps at another address, for the link to go to. */
bool supervisor_check(struct supervisor *supervisor, struct uplink *uplink, struct tree *tree,
                      int64_t now_ns);

/* For a job that has ended, and whose daemon fails it. With a report to keep, any history will do.
 */
bool supervisor_replace(struct supervisor *supervisor, struct uplink *uplink);

#endif
