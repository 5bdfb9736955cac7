/* Keeps a job that starts processes without end within its limit. */
#ifndef MODEL_JOBS_JOINING_FOLD_H
#define MODEL_JOBS_JOINING_FOLD_H

#include "daemon/model/jobs/job.h"

#define FOLD_NAME "(others)"

/* Makes an empty process the sum of others, of which `first` will be one. */
void fold_begin(struct process *sum, const struct process *first);

/* Adds all but their events to it, and leaves them as they are. */
void fold_add(struct process *sum, struct process *const *victims, size_t count, bool with_regions);

/* Adds the oldest ended process to the job's sum of such, and removes it. Regions, counts of events
 * and CPU time stay exact; its own events and series go. Does nothing if none has ended. */
void fold_oldest_process(struct job *job);

#endif
