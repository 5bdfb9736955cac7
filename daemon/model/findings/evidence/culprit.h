/* Which process made a job fail. A shell or make only passes on a code, and in a pipeline the
 * neighbours of a stage that fails mostly fail too. */
#ifndef MODEL_FINDINGS_EVIDENCE_CULPRIT_H
#define MODEL_FINDINGS_EVIDENCE_CULPRIT_H

#include "daemon/model/jobs/job.h"

/* For a job with exit code 0, it is a stage of its last pipeline, whose failure the shell has
 * ignored. NULL if there is none, or the job has no exit code. */
const struct process *job_culprit(const struct job *job);

#endif
