/* Format 1 of the history, whose saves have each part in a fixed place and no tags. */
#ifndef MODEL_FORMAT_FORMAT1_H
#define MODEL_FORMAT_FORMAT1_H

#include "daemon/model/jobs/job.h"

/* As job_load. */
int format1_load(struct job *job, struct reader in);

#endif
