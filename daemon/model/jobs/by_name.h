/* The jobs in memory that share a name, or a key, whoever's they are. */
#ifndef MODEL_JOBS_BY_NAME_H
#define MODEL_JOBS_BY_NAME_H

#include "daemon/model/jobs/model.h"

struct same_name {
    struct job *first; /* in no order; the next is job->same_name[label].next */
    size_t count;
};

void by_name_add(struct job *job);
void by_name_remove(struct job *job);
struct same_name by_name_find(const struct model *model, enum job_label label, const char *text);

#endif
