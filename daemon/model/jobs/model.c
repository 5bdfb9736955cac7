#include "daemon/model/jobs/model.h"

#include <utlist.h>

#include "common/alloc.h"
#include "common/hash.h"
#include "daemon/model/findings/scrape.h"
#include "daemon/model/jobs/busy.h"
#include "daemon/model/jobs/by_identity.h"
#include "daemon/model/jobs/by_name.h"
#include "daemon/model/jobs/fold.h"
#include "daemon/model/jobs/lifecycle.h"
#include "daemon/model/jobs/watermark.h"

/* What one user's running jobs hold. */
struct account {
    uint32_t uid;
    uint64_t processes, names;
    UT_hash_handle hh;
};

static struct account *account_of(struct model *model, uint32_t uid)
{
    struct account *account = NULL;
    HASH_FIND(hh, model->accounts, &uid, sizeof uid, account);
    if (!account) {
        account = alloc_zeroed(1, sizeof *account);
        account->uid = uid;
        HASH_ADD(hh, model->accounts, uid, sizeof uid, account);
    }
    return account;
}

struct model *model_create(const struct limits *limits, const char *host)
{
    struct model *model = alloc_zeroed(1, sizeof *model);
    model->limits = *limits;
    model->host = alloc_text(host);
    model->next_job_id = 1;
    model->all = job_create(model);
    model->all->levels = alloc_zeroed(1, sizeof(struct level_sum));
    return model;
}

void model_destroy(struct model *model)
{
    DL_CONCAT(model->ended, model->running);
    while (model->ended)
        model_forget(model, model->ended);
    bytes_free(&model->tallies);
    struct account *account = model->accounts;
    HASH_CLEAR(hh, model->accounts);
    while (account) {
        struct account *next = account->hh.next;
        free(account);
        account = next;
    }
    job_destroy(model->all);
    bytes_free(&model->urgent_ids);
    free(model->host);
    free(model);
}

/* Its small pages were made amid jobs that have since been freed. Made anew, they lie together. */
static void gather_sum(struct job *all)
{
    struct bytes saved = {0};
    for (size_t source = 0; source <= SOURCE_AUTO; source++) {
        series_save(all->busy[source], SAVE_FINAL, &(struct series_echo){0}, &saved);
        series_destroy(all->busy[source]);
        all->busy[source] = NULL;
    }
    struct reader in = reader_of(saved.data, saved.size);
    for (size_t source = 0; source <= SOURCE_AUTO; source++) {
        series_restore(&all->busy[source], SERIES_JOB, &(struct reader){0}, &in);
        series_pack(all->busy[source]);
    }
    bytes_free(&saved);
}

void model_rest(struct model *model, int64_t now_ms)
{
    tallies_shrink(model, now_ms);
    if (model->rested_job_id != model->next_job_id)
        gather_sum(model->all);
    model->rested_job_id = model->next_job_id;
}

struct job *model_find(const struct model *model, uint64_t id)
{
    return claimed_id(model, id);
}

void model_advance_jobs(struct model *model, int64_t now_ms)
{
    record_summed_levels(model->all);
    model->advanced_ms = now_ms;
    model->advances++;
}

void model_urge(struct job *job)
{
    if (!job->urgent)
        bytes_put(&job->model->urgent_ids, job->info.id);
    job->urgent = true;
}

void model_add_job(struct job *job, bool joinable)
{
    claim_job(job, joinable);
    namesakes_add(job);
    DL_APPEND(job->model->ended, job);
    job->model->job_count++;
}

void model_forget(struct model *model, struct job *job)
{
    DL_DELETE(model->ended, job);
    model->job_count--;
    namesakes_remove(job);
    unclaim_job(job);
    job_destroy(job);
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

void model_return_names(struct job *job, size_t count)
{
    uint64_t returned = count < job->names ? count : job->names;
    job->names -= returned;
    if (job->running > 0)
        account_of(job->model, job->info.uid)->names -= returned;
}

static void count_method(struct job *job, int change)
{
    const char *method = notices_get(&job->notices, NOTICE_CPU_METHOD);
    if (method && strcmp(method, "switches") == 0)
        job->model->by_switches += (size_t)change;
    else if (method)
        job->model->by_polling += (size_t)change;
}

bool model_set_notice(struct job *job, const char *topic, const char *message)
{
    int runs = job->running > 0;
    count_method(job, -runs);
    bool is_set = notices_set(&job->notices, topic, message);
    count_method(job, runs);
    return is_set;
}

static void list_as_running(struct job *job)
{
    struct model *model = job->model;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the job is in that list */
    DL_DELETE(model->ended, job);
    DL_APPEND(model->running, job);
    model->running_jobs++;
    count_method(job, 1);
    account_of(model, job->info.uid)->names += job->names;
}

static void list_as_ended(struct job *job)
{
    struct model *model = job->model;
    DL_DELETE(model->running, job);
    DL_APPEND(model->ended, job);
    model->running_jobs--;
    count_method(job, -1);
    account_of(model, job->info.uid)->names -= job->names;
}

static void count_running(struct job *job, int change)
{
    job->running += (size_t)change;
    job->model->running_processes += (size_t)change;
    account_of(job->model, job->info.uid)->processes += (uint64_t)change;
}

static void extend_sum(struct model *model, int64_t start_ms)
{
    struct life *all = &model->all->info.life;
    all->start_ms = all->start_ms ? min_i64(all->start_ms, start_ms) : start_ms;
    model->all->changed = true;
}

void model_adopt(struct model *model, struct job *job)
{
    bool running = job->info.life.state == STATE_RUNNING;
    model_add_job(job, running);
    if (!running)
        return;
    extend_sum(model, job->info.life.start_ms); /* the job may have been stored ahead of it */
    list_as_running(job);
    for (size_t p = 0; p < job->process_count; p++) {
        struct process *process = job->processes[p];
        claim_process(process);
        for (size_t s = 0; s < process->stream_count && !process->folded; s++)
            claim_stream(process->streams[s]);
        for (size_t s = 0; s < process->stream_count; s++)
            if (process->streams[s]->open)
                stream_await(process->streams[s]);
        count_running(job, process->life.state == STATE_RUNNING);
    }
}

bool model_has_room(struct model *model, uint32_t uid)
{
    return model->running_processes < model->limits.processes &&
           account_of(model, uid)->processes < model->limits.processes_per_user;
}

void process_set_running(struct process *process)
{
    struct job *job = process->job;
    struct model *model = job->model;
    int64_t start_ms = process->life.start_ms;
    process->life = (struct life){STATE_RUNNING, start_ms, 0, UNMEASURED, 0};
    if (job->running == 0) {
        list_as_running(job);
        job->info.life = (struct life){STATE_RUNNING, job->info.life.start_ms, 0, UNMEASURED, 0};
    }
    count_running(job, 1);
    job->info.life.start_ms = min_i64(job->info.life.start_ms, start_ms);
    extend_sum(model, start_ms);
}

const struct process *process_starter(const struct process *process)
{
    const struct job *job = process->job;
    const struct process *parent = claimed_process(job->model, job->info.uid, process->parent_pid,
                                                   process->parent_start_ticks);
    if (parent && parent->job == job)
        return parent;
    const struct stream *founder =
        process->stream_count
            ? claimed_stream(job->model, job->info.uid, process->streams[0]->family)
            : NULL;
    return founder && founder->process != process && founder->process->job == job ? founder->process
                                                                                  : NULL;
}

bool process_is_nested(const struct process *process)
{
    return process->nested || process_starter(process);
}

static void end_job(struct job *job)
{
    struct life life = {STATE_FINISHED, 0, 0, UNMEASURED, 0};
    int64_t end_ms = job->info.life.start_ms;
    for (size_t i = 0; i < job->process_count; i++) {
        const struct process *process = job->processes[i];
        end_ms = max_i64(end_ms, process->life.end_ms);
        if (!process_is_nested(process) && life_is_worse(&process->life, &life))
            life = process->life;
    }
    life.start_ms = job->info.life.start_ms;
    life.end_ms = job->ready_ms = end_ms;
    job->info.life = life;
    list_as_ended(job);
}

void model_end_process(struct process *process, const struct life *ending)
{
    struct life life = *ending;
    life.start_ms = process->life.start_ms;
    life.end_ms = max_i64(life.end_ms, life.start_ms);
    for (size_t source = 0; source < SOURCE_COUNT; source++) {
        if (process->busy[source])
            life.end_ms = max_i64(life.end_ms, series_end_ms(process->busy[source]));
        series_pack(process->busy[source]);
    }
    for (size_t s = 0; s < process->stream_count; s++) {
        struct stream *stream = process->streams[s];
        stream->open = false;
        stream_stop_awaiting(stream);
        model_return_names(process->job, stream_drop_unused_regions(stream));
        for (size_t t = 0; t < stream->thread_count; t++) {
            stream->threads[t].alive = false;
            series_pack(stream->threads[t].busy);
        }
    }
    process->life = life;
    if (!process->observer)
        usage_shift(&process->job->usage, process->usage.now, USAGE_FIRST_TOTAL, -1);
    usage_end(&process->usage);
    process_touch(process);
    model_urge(process->job);
    count_running(process->job, -1);
    if (process->job->running == 0)
        end_job(process->job);
}
