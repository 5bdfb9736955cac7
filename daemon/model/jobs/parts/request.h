/* What a job asked its batch system for. Whatever is not known is 0. */
#ifndef MODEL_JOBS_PARTS_REQUEST_H
#define MODEL_JOBS_PARTS_REQUEST_H

#include "daemon/model/part.h"

struct job_request {
    char *batch_job;         /* the batch system's id for it; NULL outside one */
    int64_t cpus, memory_kb; /* on this node */
    int64_t time_s;
    int64_t deadline_ms; /* when that runs out, unless it is extended */
};

/* Takes over what `news` knows, and copies its text. */
void job_request_update(struct job_request *request, const struct job_request *news);

extern const struct part job_request_part;

#endif
