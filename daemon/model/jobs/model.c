#include "daemon/model/jobs/model.h"

#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"

/* What one user's running jobs hold. */
struct account {
    uint64_t processes, names;
};

static struct account *account_of(struct model *model, uint32_t uid)
{
    size_t count = model->uids.count, place = intern_add(&model->uids, &uid, sizeof uid);
    model->accounts = alloc_extend(model->accounts, &count, place + 1, sizeof *model->accounts);
    return &model->accounts[place];
}

struct model *model_create(const struct limits *limits, const char *host)
{
    struct model *model = alloc_zeroed(1, sizeof *model);
    model->limits = *limits;
    model->host = alloc_text(host);
    model->next_job_id = 1;
    model->all = job_create(model);
    return model;
}

void model_free(struct model *model)
{
    bytes_free(&model->kept_values);
    intern_free(&model->uids);
    free(model->accounts);
    free(model->refusals);
    intern_free(&model->farewells.streams);
    free(model->farewells.sequences);
    job_destroy(model->all);
    free(model->queued);
    bytes_free(&model->urgent_ids);
    free(model->host);
    free(model);
}

void model_jump(struct model *model, int64_t now_ms)
{
    for (struct job *job = model->ended; job; job = job->next)
        job->is_sealed = true;
    struct job *all = model->all;
    all->info.life.start_ms = min_i64(all->info.life.start_ms, now_ms);
    all->ready_ms = min_i64(all->ready_ms, now_ms);
    all->changed = true;
    model->advanced_ms = min_i64(model->advanced_ms, now_ms);
}

void model_restart_sum(struct model *model)
{
    job_destroy(model->all);
    model->all = job_create(model);
    memset(model->auto_used_ms, 0, sizeof model->auto_used_ms);
}

void model_urge(struct job *job)
{
    if (!job->urgent)
        bytes_put(&job->model->urgent_ids, job->info.id);
    job->urgent = true;
}

bool model_take_names(struct job *job, size_t count)
{
    struct model *model = job->model;
    struct account *account = account_of(model, job->info.uid);
    if (account->names + count > model->limits.names_per_user)
        return false;
    account->names += count;
    job->names += count;
    return true;
}

size_t model_spare_names(struct job *job)
{
    uint64_t taken = account_of(job->model, job->info.uid)->names;
    return taken < job->model->limits.names_per_user ? job->model->limits.names_per_user - taken
                                                     : 0;
}

void model_return_names(struct job *job, size_t count)
{
    uint64_t returned = count < job->names ? count : job->names;
    job->names -= returned;
    if (job->running > 0)
        account_of(job->model, job->info.uid)->names -= returned;
}

static void count_method(struct job *job, int change)
{
    const char *method = diagnostics_get(&job->diagnostics, NOTICE_CPU_METHOD);
    if (method && strcmp(method, "switches") == 0)
        job->model->by_switches += (size_t)change;
    else if (method)
        job->model->by_polling += (size_t)change;
}

void model_lose(struct model *model, struct job *job, enum loss kind, uint64_t count)
{
    model->counters.losses[kind] += count;
    if (job && count > 0) {
        losses_add(&job->losses, kind, count);
        job->changed = true;
    }
}

void job_lose(struct job *job, enum loss kind, uint64_t count)
{
    model_lose(job->model, job, kind, count);
}

void model_set_notice(struct job *job, const char *topic, const char *message)
{
    bool fits =
        job->diagnostics.count < FRAME_MAX_NOTICES || diagnostics_get(&job->diagnostics, topic);
    int runs = job->running > 0;
    count_method(job, -runs);
    job_lose(job, LOSS_names_refused,
             !(fits && diagnostics_set(&job->diagnostics, topic, message)));
    count_method(job, runs);
    job->changed = true;
}

void model_count_job(struct job *job, int change)
{
    job->model->running_jobs += (size_t)change;
    count_method(job, change);
    account_of(job->model, job->info.uid)->names += (uint64_t)change * job->names;
}

void model_count_process(struct job *job, int change)
{
    job->running += (size_t)change;
    job->model->running_processes += (size_t)change;
    account_of(job->model, job->info.uid)->processes += (uint64_t)change;
}

bool model_has_room(struct model *model, uint32_t uid)
{
    return model->running_processes < model->limits.processes &&
           account_of(model, uid)->processes < model->limits.processes_per_user;
}
