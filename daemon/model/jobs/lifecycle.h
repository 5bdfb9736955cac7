/* What joining needs of the model's own bookkeeping. */
#ifndef MODEL_JOBS_LIFECYCLE_H
#define MODEL_JOBS_LIFECYCLE_H

#include "daemon/model/jobs/model.h"

/* Whether a user may have one more running process. */
bool model_has_room(struct model *model, uint32_t uid);

/* Starts a process that is new or had ended, and its job with it. */
void process_set_running(struct process *process);

/* Whether another process of its job started it, as far as is known by now. */
bool process_is_nested(const struct process *process);
/* Its parent, or else the founder of its family, if the job has either. */
const struct process *process_starter(const struct process *process);

/* Makes a job one of those in memory, among the ended until a process of it runs. */
void model_add_job(struct job *job, bool joinable);

#endif
