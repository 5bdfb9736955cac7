/* The jobs in memory that share a name, or a key, whoever's they are. */
#ifndef MODEL_JOBS_BY_NAME_H
#define MODEL_JOBS_BY_NAME_H

#include "daemon/model/jobs/model.h"

struct namesakes {
    struct job *first; /* in no order; the next is job->namesakes[label].next */
    size_t count;
};

void namesakes_add(struct job *job);
void namesakes_remove(struct job *job);
struct namesakes namesakes_find(const struct model *model, enum job_label label, const char *text);

#endif
