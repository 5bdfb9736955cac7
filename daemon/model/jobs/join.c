#include "daemon/model/jobs/join.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "daemon/model/jobs/by_identity.h"
#include "daemon/model/jobs/fold.h"
#include "daemon/model/jobs/lifecycle.h"
#include "daemon/model/jobs/watermark.h"

/* The earliest start that a client can claim. */
#define HISTORY_MAX_MS (INT64_C(400) * 24 * 3600 * 1000)

/* Clients name their own parents, and can name a circle. */
enum { TREE_MAX_DEPTH = 64 };

static struct job *if_joinable(struct job *job, int64_t now_ms)
{
    return job && !job->is_sealed &&
                   (job->running > 0 || now_ms - job->info.life.end_ms <= MODEL_REJOIN_MS)
               ? job
               : NULL;
}

static struct job *find_job(const struct model *model, const struct introduction *who,
                            int64_t now_ms)
{
    const struct frame_hello *hello = who->hello;
    struct job *job = if_joinable(job_by_family(model, who->uid, hello->family), now_ms);
    if (job)
        return job;
    if (who->job_key[0])
        return if_joinable(job_by_key(model, who->uid, who->job_key), now_ms);
    struct process *parent =
        process_by_identity(model, who->uid, hello->parent_pid, hello->parent_start_ticks);
    return parent ? if_joinable(parent->job, now_ms) : NULL;
}

static struct job *create_job(struct model *model, const struct introduction *who, int64_t start_ms)
{
    struct job *job = job_create(model);
    job->info.id = model->next_job_id++;
    job->info.uid = who->uid;
    job->info.name = alloc_text(who->job_name[0] ? who->job_name : who->process_name);
    job->info.user = alloc_text(who->user);
    job->info.host = alloc_text(model->host);
    job->info.key = who->job_key[0] ? alloc_text(who->job_key) : NULL;
    job->info.life.start_ms = job->ready_ms = start_ms;
    model_add_job(job);
    return job;
}

static int64_t start_of(const struct model *model, int64_t start_ns, int64_t now_ms)
{
    return clamp_i64(model_timeline_ms(model, start_ns), now_ms - HISTORY_MAX_MS, now_ms);
}

static struct process *create_process(struct job *job, const struct frame_process *identity,
                                      int64_t now_ms)
{
    for (int tries = 0; tries < 2 && job->process_count >= job->model->limits.job_processes;
         tries++)
        fold_oldest_process(job); /* the first one only makes way for the sum */
    struct process *process = job_add_process(job);
    process->pid = identity->pid;
    process->start_ticks = identity->start_ticks;
    process->parent_pid = identity->parent_pid;
    process->parent_start_ticks = identity->parent_start_ticks;
    process->life = (struct life){.state = STATE_FINISHED,
                                  .start_ms = start_of(job->model, identity->start_ns, now_ms)};
    by_identity_add_process(process);
    return process;
}

static void rename_process(struct process *process, const char *name)
{
    free(process->name);
    process->name = alloc_text(name);
    if (process->stream_count > 0)
        process->streams[0]->renamed = true;
    process_touch(process);
}

/* What the process has added to the job so far is part of the tree's readings too. */
static void put_in_tree(struct process *process, uint64_t observer)
{
    if (observer && !process->observer) {
        usage_shift(&process->job->usage, process->usage.now, SHIFT_ALL, -1);
        process->observer = observer;
    }
}

/* The tree that a process's founder or parent is in. */
static uint64_t inherited_tree(const struct process *process, const struct stream *stream)
{
    const struct job *job = process->job;
    const struct stream *founder = stream_by_identity(job->model, job->info.uid, stream->family);
    const struct process *kin[] = {
        founder ? founder->process : NULL,
        process_by_identity(job->model, job->info.uid, process->parent_pid,
                            process->parent_start_ticks),
    };
    for (size_t i = 0; i < 2; i++)
        if (kin[i] && kin[i]->job == job && kin[i]->observer && kin[i]->life.state == STATE_RUNNING)
            return kin[i]->observer;
    return 0;
}

static struct stream *create_stream(struct process *process, const struct introduction *who)
{
    const struct frame_hello *hello = who->hello;
    struct stream *stream = process_add_stream(process);
    memcpy(stream->id, hello->id, sizeof stream->id);
    memcpy(stream->family, hello->family, sizeof stream->family);
    for (size_t source = 0; source < SOURCE_COUNT; source++)
        stream->reported_ms[source] = process->life.start_ms;
    stream->is_observer = hello->flags & HELLO_OBSERVER;
    by_identity_add_stream(stream);

    rename_process(process, who->process_name);
    process->rank = hello->rank >= 0 ? hello->rank : process->rank;
    process->nested = process_is_nested(process);
    put_in_tree(process,
                stream->is_observer ? process->index + 1 : inherited_tree(process, stream));
    return stream;
}

static bool is_observed(const struct process *process)
{
    return process && process->observer && process->life.state == STATE_RUNNING;
}

static bool is_under(const struct process *process, const struct process *root)
{
    for (int depth = 0; process && process != root && depth < TREE_MAX_DEPTH; depth++)
        process = process_starter(process);
    return process == root;
}

/* Whether some of a tree's work is among an observer's totals, even if that observer has left. */
static bool was_observed(const struct process *root)
{
    for (size_t i = 0; root && i < root->job->process_count; i++) {
        const struct process *process = root->job->processes[i];
        if ((process->observer || process->left_tree) && is_under(process, root))
            return true;
    }
    return false;
}

static struct stream *join_new_stream(struct model *model, const struct introduction *who,
                                      int64_t now_ms)
{
    const struct frame_hello *hello = who->hello;
    struct frame_process identity = {
        .start_ns = hello->start_ns,
        .start_ticks = hello->start_ticks,
        .parent_start_ticks = hello->parent_start_ticks,
        .pid = hello->pid ? hello->pid : who->peer_pid,
        .parent_pid = hello->parent_pid,
    };
    struct process *process =
        process_by_identity(model, who->uid, identity.pid, identity.start_ticks);
    /* An observer whose tree overlaps another's counts the same work, so it gets its own job. */
    bool apart = (hello->flags & HELLO_OBSERVER) &&
                 (was_observed(process) ||
                  is_observed(process_by_identity(model, who->uid, identity.parent_pid,
                                                  identity.parent_start_ticks)));
    /* An ended process comes back if it was gone before the daemon heard of its exec. */
    if (apart || (process && !if_joinable(process->job, now_ms)))
        process = NULL;
    bool adds = !process || process->life.state != STATE_RUNNING;
    if ((adds && !model_has_room(model, who->uid)) ||
        (process && process->stream_count >= PROCESS_MAX_STREAMS))
        return NULL;
    if (!process) {
        struct job *job = apart ? NULL : find_job(model, who, now_ms);
        job = job ? job : create_job(model, who, start_of(model, hello->start_ns, now_ms));
        process = create_process(job, &identity, now_ms);
    }
    if (adds)
        process_set_running(process);
    return create_stream(process, who);
}

int model_join(struct model *model, const struct introduction *who, int64_t now_ms,
               struct stream **out)
{
    struct stream *stream = stream_by_identity(model, who->uid, who->hello->id);
    if (stream && stream->process->life.state != STATE_RUNNING)
        return -ESRCH;
    stream = stream ? stream : join_new_stream(model, who, now_ms);
    if (!stream) {
        model->counters.processes_refused++;
        return -EUSERS;
    }
    stream->open = true;
    stream_await(stream);
    stream->peer_pid = who->peer_pid;
    stream->sources |= who->hello->flags & (HELLO_SENDS_REGIONS | HELLO_SENDS_CPU);
    process_touch(stream->process);
    *out = stream;
    return 0;
}

struct process *model_observed(const struct stream *observer, uint32_t pid, uint64_t start_ticks)
{
    struct process *root = observer->process;
    if (root->pid == pid && root->start_ticks == start_ticks)
        return root;
    struct process *process =
        process_by_identity(root->job->model, root->job->info.uid, pid, start_ticks);
    return process && process->job == root->job ? process : NULL;
}

struct process *model_observe(struct stream *observer, const struct frame_process *seen,
                              const char *name, int64_t now_ms)
{
    struct process *root = observer->process;
    struct job *job = root->job;
    struct process *process = model_observed(observer, seen->pid, seen->start_ticks);
    if (!process && !model_has_room(job->model, job->info.uid)) {
        job->model->counters.processes_refused++;
        return NULL;
    }
    if (!process) {
        process = create_process(job, seen, now_ms);
        process->rank = root->rank;
        process_set_running(process);
    }
    process->nested |= process != root;
    if (process->life.state == STATE_RUNNING)
        put_in_tree(process, root->index + 1);
    /* The library knows the whole name, and the kernel only its start. */
    if (!process_own_stream(process))
        rename_process(process, name);
    return process;
}

static bool has_own_reader(const struct process *process)
{
    const struct stream *stream = process_own_stream(process);
    return stream && stream->reader;
}

void model_end_observer(struct stream *observer, const struct life *ending)
{
    struct process *root = observer->process;
    struct job *job = root->job;
    usage_shift(&job->usage, observer->tree, SHIFT_LEVELS, -1);
    usage_end(observer->tree);
    for (size_t i = 0; i < job->process_count; i++) {
        struct process *process = job->processes[i];
        if (process->observer != root->index + 1 || process->life.state != STATE_RUNNING)
            continue;
        if (process != root && !has_own_reader(process)) {
            model_end_process(process, ending);
            continue;
        }
        usage_shift(&job->usage, process->usage.now, SHIFT_LEVELS, 1);
        process->observer = 0;
        process->left_tree = true;
        process_touch(process);
    }
}
