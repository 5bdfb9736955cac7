/* A batch system kills `run` along with its command, so what will explain that end is sent
 * beforehand. Outside a batch job, and while zeroed, it does nothing. */
#ifndef CLI_OBSERVE_BATCH_BATCH_H
#define CLI_OBSERVE_BATCH_BATCH_H

#include <sys/types.h>

#include "cli/observe/batch/slurm.h"
#include "cli/observe/signals/sigterm.h"
#include "cli/observe/uplink.h"

struct batch {
    struct slurm_job job;
    pid_t parent;       /* 0 once it has ended, or its end would mean nothing */
    bool is_sent;       /* the request; clear it for a daemon that may have lost that */
    bool is_near_limit; /* and has said so */
};

/* As slurm_find. From here on the end of this program's parent comes as a SIGCHLD. */
void batch_prepare(struct batch *batch);

/* Queues the request, if there is news of it. */
void batch_send(struct batch *batch, struct uplink *uplink);

/* Sends the warnings that there are. True once when the parent has ended, and once when the time
 * limit is at hand: the job may then be killed at any moment. */
bool batch_warn(struct batch *batch, struct uplink *uplink, enum sigterm sigterm, int64_t now_ns);

#endif
