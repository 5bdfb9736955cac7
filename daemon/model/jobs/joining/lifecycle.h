/* How jobs and their processes start and end, and come into memory and leave it. */
#ifndef MODEL_JOBS_JOINING_LIFECYCLE_H
#define MODEL_JOBS_JOINING_LIFECYCLE_H

#include "daemon/model/jobs/model.h"

/* Starts a process that is new or had ended, and its job with it. */
void process_set_running(struct process *process);

/* Whether another process of its job started it, as far as is known by now. */
bool process_is_nested(const struct process *process);
/* Its parent, or else the founder of its family, if the job has either. */
const struct process *process_starter(const struct process *process);

/* Makes a job one of those in memory, among the ended until a process of it runs. */
void model_add_job(struct job *job);

/* Ends a process, and with the last one its job. `ending` has all but start_ms. */
void model_end_process(struct process *process, const struct life *ending);

/* Takes in a restored job, running or ended. */
void model_adopt(struct model *model, struct job *job);

/* Takes an ended job out and destroys it. */
void model_forget(struct model *model, struct job *job);

/* With all its jobs. */
void model_destroy(struct model *model);

#endif
