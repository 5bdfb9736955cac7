/* A batch system copies the whole environment into the jobs that are submitted. So what `run` hands
 * down comes with a variable that says which batch job it is meant for.
 *
 * A header alone, so that the preloaded sampler can use it too. The Python module has a copy. */
#ifndef PROTO_SENDER_BATCH_H
#define PROTO_SENDER_BATCH_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* The id of the batch job that this process is in, or "". */
static inline const char *batch_job(void)
{
    static const char *const names[] = {"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID"};
    for (size_t i = 0; i < sizeof names / sizeof names[0]; i++) {
        const char *id = getenv(names[i]);
        if (id && id[0])
            return id;
    }
    return "";
}

/* Whether this process is in another batch job than the one that was left in a variable. */
static inline bool batch_job_differs(const char *variable)
{
    const char *meant = getenv(variable), *own = batch_job();
    return meant && own[0] && strcmp(meant, own) != 0;
}

#endif
