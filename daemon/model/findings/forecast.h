/* Conclusions about a whole job: how evenly its ranks work, and where its memory is heading. */
#ifndef MODEL_FINDINGS_FORECAST_H
#define MODEL_FINDINGS_FORECAST_H

#include "daemon/model/jobs/job.h"

struct balance job_balance(const struct job *job);

/* The steepest rise of rss among a job's processes. NaN where there are too few events. */
struct leak {
    double kb_per_event, standard_error;
    double kb_per_s; /* of all running processes whose rise is beyond doubt; 0 if none */
};

/* Returns 0, or -EAGAIN as events.h does, having left out what it could not read. */
int job_leak(struct job *job, struct leak *out);

/* Seconds until the memory limit is reached at the present rate; NaN if that is not in sight. */
double job_seconds_to_limit(const struct job *job, const struct leak *leak);

#endif
