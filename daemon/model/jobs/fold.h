/* Keeps a job that starts processes without end within its limit. */
#ifndef MODEL_JOBS_FOLD_H
#define MODEL_JOBS_FOLD_H

#include "daemon/model/jobs/job.h"

/* Adds the oldest ended process to the job's sum of such, and removes it. Regions, counts of events
 * and CPU time stay exact; its own events and series go. Does nothing if none has ended. */
void fold_oldest_process(struct job *job);

#endif
