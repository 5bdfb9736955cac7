#include "daemon/model/jobs/by_name.h"

#include <utlist.h>

#include "common/alloc.h"
#include "common/hash.h"

struct labelled {
    struct same_name jobs;
    UT_hash_handle hh;
    char text[];
};

static const char *text_of(const struct job *job, enum job_label label)
{
    return label == LABEL_NAME ? job->info.name : job->info.key;
}

static struct labelled *find(const struct model *model, enum job_label label, const char *text)
{
    struct labelled *group = NULL;
    HASH_FIND_STR(model->labelled[label], text, group);
    return group;
}

static void add(struct job *job, enum job_label label, const char *text)
{
    struct labelled *group = find(job->model, label, text);
    if (!group) {
        size_t size = strlen(text) + 1;
        group = alloc_zeroed(1, sizeof *group + size);
        memcpy(group->text, text, size);
        HASH_ADD_STR(job->model->labelled[label], text, group);
    }
    DL_APPEND2(group->jobs.first, job, same_name[label].prev, same_name[label].next);
    group->jobs.count++;
}

static void take_out(struct job *job, enum job_label label, const char *text)
{
    struct labelled *group = find(job->model, label, text);
    DL_DELETE2(group->jobs.first, job, same_name[label].prev, same_name[label].next);
    if (--group->jobs.count == 0) {
        HASH_DEL(job->model->labelled[label], group);
        free(group);
    }
}

void by_name_add(struct job *job)
{
    for (enum job_label label = 0; label < JOB_LABELS; label++)
        if (text_of(job, label))
            add(job, label, text_of(job, label));
}

void by_name_remove(struct job *job)
{
    for (enum job_label label = 0; label < JOB_LABELS; label++)
        if (text_of(job, label))
            take_out(job, label, text_of(job, label));
}

struct same_name by_name_find(const struct model *model, enum job_label label, const char *text)
{
    const struct labelled *group = find(model, label, text);
    return group ? group->jobs : (struct same_name){0};
}
