#include "daemon/model/jobs/joining/join.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "daemon/model/jobs/joining/by_identity.h"
#include "daemon/model/jobs/joining/fold.h"
#include "daemon/model/jobs/joining/lifecycle.h"
#include "daemon/model/jobs/joining/refusals.h"
#include "daemon/model/jobs/recording/watermark.h"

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

static struct scoped_pid scoped(const struct model *model, uint32_t pid, uint32_t pid_namespace)
{
    return (struct scoped_pid){pid, pid_namespace == model->pid_namespace ? 0 : pid_namespace};
}

/* A new stream's process, as the daemon can look for it. */
struct newcomer {
    struct scoped_pid pid, alias, parent; /* the first is shown; any may be 0 */
    const struct stream *run;             /* the observer whose family it is of, or NULL */
};

static struct newcomer describe(const struct model *model, const struct introduction *who)
{
    const struct frame_hello *hello = who->hello;
    const struct stream *founder = stream_by_identity(model, who->uid, hello->family);
    struct scoped_pid own =
        scoped(model, hello->pid ? hello->pid : who->identity.pid, who->identity.pid_namespace);
    struct newcomer newcomer = {.pid = own,
                                .parent = {hello->parent_pid, own.pid_namespace},
                                .run = founder && founder->is_observer ? founder : NULL};
    if (hello->pid)
        return newcomer;
    /* A job under `run` shows the pids that its run sees, where it can. */
    struct scoped_pid peer = {who->peer_pid, 0};
    bool shows_own =
        own.pid_namespace &&
        (!peer.pid || (newcomer.run && newcomer.run->pid_namespace == own.pid_namespace));
    newcomer.pid = shows_own ? own : peer;
    if (own.pid_namespace)
        newcomer.alias = shows_own ? peer : own;
    return newcomer;
}

static struct process *find_in_job(const struct job *job, struct scoped_pid pid,
                                   struct scoped_pid alias, uint64_t start_ticks)
{
    struct process *process = process_of_job(job, pid, start_ticks);
    return process ? process : process_of_job(job, alias, start_ticks);
}

/* A run inside another has its processes in both jobs, and what they report goes to the nearer. */
static struct process *find_process(const struct model *model, const struct introduction *who,
                                    const struct newcomer *newcomer)
{
    uint64_t ticks = who->hello->start_ticks;
    if (newcomer->run && newcomer->run->process->job->running > 0)
        return find_in_job(newcomer->run->process->job, newcomer->pid, newcomer->alias, ticks);
    struct process *process = process_by_identity(model, who->uid, newcomer->pid, ticks);
    return process ? process : process_by_identity(model, who->uid, newcomer->alias, ticks);
}

static bool fits_key(const struct job *job, const struct introduction *who)
{
    return !who->job_key[0] || (job->info.key && strcmp(job->info.key, who->job_key) == 0);
}

static struct job *find_job(const struct model *model, const struct introduction *who,
                            const struct newcomer *newcomer, int64_t now_ms)
{
    const struct frame_hello *hello = who->hello;
    struct job *job = if_joinable(job_by_family(model, who->uid, hello->family), now_ms);
    /* A family reaches other nodes with each launch, and there only the keys tell those apart. */
    bool has_founder = memcmp(hello->id, hello->family, FRAME_ID_BYTES) == 0 ||
                       stream_by_identity(model, who->uid, hello->family);
    if (job && (has_founder || fits_key(job, who)))
        return job;
    const struct process *parent =
        process_by_identity(model, who->uid, newcomer->parent, hello->parent_start_ticks);
    if (parent && if_joinable(parent->job, now_ms) && fits_key(parent->job, who))
        return parent->job;
    if (!who->job_key[0] || (who->identity.flags & IDENTITY_ALONE))
        return NULL;
    return if_joinable(job_by_key(model, who->uid, who->job_key), now_ms);
}

static struct job *create_job(struct model *model, const struct introduction *who, bool alone,
                              int64_t start_ms, int64_t now_ms)
{
    struct job *job = job_create(model);
    job->info.id = model->next_job_id++;
    job->info.uid = who->uid;
    job->info.name = alloc_text(who->job_name[0] ? who->job_name : who->process_name);
    job->info.user = alloc_text(who->user);
    job->info.host = alloc_text(model->host);
    job->info.key = who->job_key[0] ? alloc_text(who->job_key) : NULL;
    job->info.life.start_ms = job->ready_ms = start_ms;
    job->alone = alone;
    if (alone)
        memcpy(job->family, who->hello->family, sizeof job->family);
    model_add_job(job);
    refusals_claim(job, who->hello->family, now_ms);
    return job;
}

static int64_t start_of(const struct model *model, int64_t start_ns, int64_t now_ms)
{
    return clamp_i64(model_timeline_ms(model, start_ns), now_ms - HISTORY_MAX_MS, now_ms);
}

static struct process *create_process(struct job *job, const struct frame_process *identity,
                                      struct process_scopes scopes, int64_t now_ms)
{
    for (int tries = 0; tries < 2 && job->process_count >= job->model->limits.job_processes;
         tries++)
        fold_oldest_process(job); /* the first one only makes way for the sum */
    struct process *process = job_add_process(job);
    process->pid = identity->pid;
    process->start_ticks = identity->start_ticks;
    process->parent_pid = identity->parent_pid;
    process->parent_start_ticks = identity->parent_start_ticks;
    process->scopes = scopes;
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
    const struct process *kin[] = {founder ? founder->process : NULL, process_parent(process)};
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
    stream->pid_namespace = scoped(process->model, 0, who->identity.pid_namespace).pid_namespace;
    stream->is_observer = hello->flags & HELLO_OBSERVER;
    by_identity_add_stream(stream);

    rename_process(process, who->process_name);
    process->rank = hello->rank >= 0 ? hello->rank : process->rank;
    process->nested = process_is_nested(process);
    if (stream->is_observer)
        put_in_tree(process, process->index + 1);
    else if (!(who->identity.flags & IDENTITY_OUTSIDE_TREE))
        put_in_tree(process, inherited_tree(process, stream));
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

/* Whether a new observer would count work that another counts in the job that it would join. */
static bool overlaps(const struct model *model, const struct introduction *who,
                     const struct newcomer *newcomer, const struct process *process)
{
    const struct stream *outer = stream_by_identity(model, who->uid, who->identity.outer);
    return was_observed(process) ||
           is_observed(process_by_identity(model, who->uid, newcomer->parent,
                                           who->hello->parent_start_ticks)) ||
           (outer && is_observed(outer->process) &&
            outer->process->job == job_by_key(model, who->uid, who->job_key));
}

static struct process *add_newcomer(struct job *job, const struct introduction *who,
                                    const struct newcomer *newcomer, int64_t now_ms)
{
    struct frame_process identity = {
        .start_ns = who->hello->start_ns,
        .start_ticks = who->hello->start_ticks,
        .parent_start_ticks = who->hello->parent_start_ticks,
        .pid = newcomer->pid.pid,
        .parent_pid = newcomer->parent.pid,
    };
    struct process_scopes scopes = {
        .of_pid = newcomer->pid.pid_namespace,
        .of_parent_pid = newcomer->parent.pid_namespace,
        .listed_twice =
            newcomer->run && newcomer->run->pid_namespace && !who->identity.pid_namespace,
    };
    if (scopes.listed_twice)
        model_set_notice(
            job, "pid_namespace",
            "a program's libmillimon does not tell its pid in this namespace, so the "
            "program may be listed twice, and counts once; relink it with this release's");
    return create_process(job, &identity, scopes, now_ms);
}

static struct stream *join_new_stream(struct model *model, const struct introduction *who,
                                      int64_t now_ms)
{
    struct newcomer newcomer = describe(model, who);
    struct process *process = find_process(model, who, &newcomer);
    bool apart = (who->hello->flags & HELLO_OBSERVER) && overlaps(model, who, &newcomer, process);
    /* An ended process comes back if it was gone before the daemon heard of its exec. */
    if (apart || (process && !if_joinable(process->job, now_ms)))
        process = NULL;
    bool adds = !process || process->life.state != STATE_RUNNING;
    if ((adds && !model_has_room(model, who->uid)) ||
        (process && process->stream_count >= PROCESS_MAX_STREAMS))
        return NULL;
    if (!process) {
        struct job *job = apart ? NULL : find_job(model, who, &newcomer, now_ms);
        if (!job)
            job = create_job(model, who, apart || (who->identity.flags & IDENTITY_ALONE),
                             start_of(model, who->hello->start_ns, now_ms), now_ms);
        process = add_newcomer(job, who, &newcomer, now_ms);
    }
    by_identity_add_alias(process, newcomer.pid);
    by_identity_add_alias(process, newcomer.alias);
    if (adds)
        process_set_running(process);
    return create_stream(process, who);
}

void model_refuse(struct model *model, const struct introduction *who, enum loss kind,
                  int64_t now_ms)
{
    struct newcomer newcomer = describe(model, who);
    const struct stream *stream = stream_by_identity(model, who->uid, who->hello->id);
    const struct process *process = stream ? stream->process : find_process(model, who, &newcomer);
    const struct job *job = process ? process->job : find_job(model, who, &newcomer, now_ms);
    struct refusal refusal = {
        .kind = kind,
        .uid = who->uid,
        .pid = newcomer.pid.pid,
        .start_ticks = who->hello->start_ticks,
        .key_hash = who->identity.flags & IDENTITY_ALONE ? 0 : refusal_key_hash(who->job_key),
        .job_id = job ? job->info.id : 0,
        .time_ms = now_ms,
    };
    memcpy(refusal.id, who->hello->id, FRAME_ID_BYTES);
    memcpy(refusal.family, who->hello->family, FRAME_ID_BYTES);
    refusals_add(model, refusal);
}

int model_join(struct model *model, const struct introduction *who, int64_t now_ms,
               struct stream **out)
{
    struct stream *stream = stream_by_identity(model, who->uid, who->hello->id);
    if (stream && stream->process->life.state != STATE_RUNNING)
        return -ESRCH;
    stream = stream ? stream : join_new_stream(model, who, now_ms);
    if (!stream) {
        model_lose(model, NULL, LOSS_processes_refused, 1);
        model_refuse(model, who, LOSS_processes_refused, now_ms);
        return -EUSERS;
    }
    refusals_withdraw(model, who->uid, who->hello->id);
    stream->open = true;
    stream_await(stream);
    stream->peer_pid = who->peer_pid;
    stream->peer_start_ticks =
        who->hello->pid ? who->identity.start_ticks : who->hello->start_ticks;
    stream->sources |= who->hello->flags & (HELLO_SENDS_REGIONS | HELLO_SENDS_CPU);
    process_touch(stream->process);
    *out = stream;
    return 0;
}

struct process *model_observed(const struct stream *observer, uint32_t pid, uint64_t start_ticks)
{
    struct process *root = observer->process;
    if (root->pid == pid && root->start_ticks == start_ticks &&
        root->scopes.of_pid == observer->pid_namespace)
        return root;
    return process_of_job(root->job, (struct scoped_pid){pid, observer->pid_namespace},
                          start_ticks);
}

struct process *model_observe(struct stream *observer, const struct frame_inner_process *seen,
                              const char *name, int64_t now_ms)
{
    struct process *root = observer->process;
    struct job *job = root->job;
    struct scoped_pid pid = {seen->process.pid, observer->pid_namespace};
    struct scoped_pid inner = scoped(job->model, seen->pid, seen->pid_namespace);
    struct process *process = model_observed(observer, pid.pid, seen->process.start_ticks);
    process = process ? process : process_of_job(job, inner, seen->process.start_ticks);
    if (!process && !model_has_room(job->model, job->info.uid)) {
        model_lose(job->model, NULL, LOSS_processes_refused, 1);
        refusals_add(job->model,
                     (struct refusal){LOSS_processes_refused, job->info.uid, pid.pid,
                                      seen->process.start_ticks, .job_id = job->info.id});
        return NULL;
    }
    if (!process) {
        struct process_scopes scopes = {.of_pid = pid.pid_namespace,
                                        .of_parent_pid = pid.pid_namespace};
        process = create_process(job, &seen->process, scopes, now_ms);
        process->rank = root->rank;
        process_set_running(process);
    }
    by_identity_add_alias(process, pid);
    by_identity_add_alias(process, inner);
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
