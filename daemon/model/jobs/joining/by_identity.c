#include "daemon/model/jobs/joining/by_identity.h"

#include <utlist.h>

#include "common/alloc.h"
#include "common/hash.h"

enum kind { BY_ID, BY_KEY, BY_FAMILY, BY_STREAM, BY_PROCESS, BY_LABEL /* plus which */ };

struct identity {
    uint32_t kind, uid;
    uint64_t value[2];
};

struct identity_entry {
    struct identity identity;
    union {
        void *holder;
        struct same_name jobs; /* of a label */
    };
    UT_hash_handle hh;
};

static struct identity random_identity(enum kind kind, uint32_t uid,
                                       const uint8_t id[FRAME_ID_BYTES])
{
    struct identity identity = {kind, uid, {0}};
    memcpy(identity.value, id, sizeof identity.value);
    return identity;
}

static struct identity text_identity(uint32_t kind, uint32_t uid, const char *text)
{
    XXH128_hash_t hash = XXH3_128bits(text, strlen(text));
    return (struct identity){kind, uid, {hash.low64, hash.high64}};
}

static struct identity process_identity(uint32_t uid, struct scoped_pid pid, uint64_t start_ticks)
{
    return (struct identity){
        BY_PROCESS, uid, {(uint64_t)pid.pid_namespace << 32U | pid.pid, start_ticks}};
}

/* The one that is shown, and then up to PROCESS_ALIASES more. */
static struct scoped_pid nth_pid(const struct process *process, size_t n)
{
    return n ? process->scopes.aliases[n - 1]
             : (struct scoped_pid){process->pid, process->scopes.of_pid};
}

static bool has_pid(const struct process *process, struct scoped_pid pid)
{
    for (size_t n = 0; n <= PROCESS_ALIASES; n++)
        if (nth_pid(process, n).pid == pid.pid &&
            nth_pid(process, n).pid_namespace == pid.pid_namespace)
            return true;
    return false;
}

static struct identity_entry *find(const struct model *model, struct identity identity)
{
    struct identity_entry *entry = NULL;
    HASH_FIND(hh, model->identities, &identity, sizeof identity, entry);
    return entry;
}

static void *holder_of(const struct model *model, struct identity identity)
{
    struct identity_entry *entry = find(model, identity);
    return entry ? entry->holder : NULL;
}

static struct identity_entry *enter(struct model *model, struct identity identity)
{
    struct identity_entry *entry = find(model, identity);
    if (!entry) {
        entry = alloc_zeroed(1, sizeof *entry);
        entry->identity = identity;
        HASH_ADD(hh, model->identities, identity, sizeof identity, entry);
    }
    return entry;
}

static void release(struct model *model, struct identity identity, const void *holder)
{
    struct identity_entry *entry = find(model, identity);
    if (model->identities && entry && entry->holder == holder) {
        HASH_DEL(model->identities, entry);
        free(entry);
    }
}

static const char *label_of(const struct job *job, enum job_label label)
{
    return label == LABEL_NAME ? job->info.name : job->info.key;
}

void by_identity_add_job(struct job *job)
{
    for (enum job_label label = 0; label < JOB_LABELS && label_of(job, label); label++) {
        struct same_name *jobs =
            &enter(job->model, text_identity(BY_LABEL + label, 0, label_of(job, label)))->jobs;
        DL_APPEND2(jobs->first, job, same_name[label].prev, same_name[label].next);
        jobs->count++;
    }
    enter(job->model, (struct identity){BY_ID, 0, {job->info.id}})->holder = job;
    if (job->info.life.state == STATE_RUNNING && job->info.key && !job->alone)
        enter(job->model, text_identity(BY_KEY, job->info.uid, job->info.key))->holder = job;
}

void by_identity_add_process(struct process *process)
{
    const struct job *job = process->job;
    for (size_t n = 0; n <= PROCESS_ALIASES && process->start_ticks && nth_pid(process, n).pid; n++)
        enter(job->model,
              process_identity(job->info.uid, nth_pid(process, n), process->start_ticks))
            ->holder = process;
}

void by_identity_add_alias(struct process *process, struct scoped_pid pid)
{
    for (size_t i = 0; i < PROCESS_ALIASES && pid.pid && !has_pid(process, pid); i++) {
        if (process->scopes.aliases[i].pid)
            continue;
        process->scopes.aliases[i] = pid;
        by_identity_add_process(process);
        process_touch(process);
    }
}

void by_identity_add_stream(struct stream *stream)
{
    static const uint8_t none[FRAME_ID_BYTES];
    struct job *job = stream->process->job;
    uint32_t uid = job->info.uid;
    enter(job->model, random_identity(BY_STREAM, uid, stream->id))->holder = stream;
    /* The first of a family keeps it: later ones are more likely to be folded away. */
    if (memcmp(stream->family, none, sizeof none) != 0 &&
        job_by_family(job->model, uid, stream->family) != job)
        enter(job->model, random_identity(BY_FAMILY, uid, stream->family))->holder = stream;
}

void by_identity_remove_process(struct process *process)
{
    struct model *model = process->job->model;
    uint32_t uid = process->job->info.uid;
    for (size_t n = 0; n <= PROCESS_ALIASES && nth_pid(process, n).pid; n++)
        release(model, process_identity(uid, nth_pid(process, n), process->start_ticks), process);
    for (size_t i = 0; i < process->stream_count; i++) {
        const struct stream *stream = process->streams[i];
        release(model, random_identity(BY_STREAM, uid, stream->id), stream);
        release(model, random_identity(BY_FAMILY, uid, stream->family), stream);
    }
}

void by_identity_remove_job(struct job *job)
{
    for (enum job_label label = 0; label < JOB_LABELS && label_of(job, label); label++) {
        struct identity identity = text_identity(BY_LABEL + label, 0, label_of(job, label));
        struct same_name *jobs = &enter(job->model, identity)->jobs;
        DL_DELETE2(jobs->first, job, same_name[label].prev, same_name[label].next);
        if (--jobs->count == 0)
            release(job->model, identity, NULL);
    }
    release(job->model, (struct identity){BY_ID, 0, {job->info.id}}, job);
    if (job->info.key)
        release(job->model, text_identity(BY_KEY, job->info.uid, job->info.key), job);
    for (size_t i = 0; i < job->process_count; i++)
        by_identity_remove_process(job->processes[i]);
}

struct job *job_by_id(const struct model *model, uint64_t id)
{
    return holder_of(model, (struct identity){BY_ID, 0, {id}});
}

struct job *job_by_key(const struct model *model, uint32_t uid, const char *key)
{
    return holder_of(model, text_identity(BY_KEY, uid, key));
}

struct same_name jobs_by_label(const struct model *model, enum job_label label, const char *text)
{
    const struct identity_entry *entry = find(model, text_identity(BY_LABEL + label, 0, text));
    return entry ? entry->jobs : (struct same_name){0};
}

struct job *job_by_family(const struct model *model, uint32_t uid,
                          const uint8_t family[FRAME_ID_BYTES])
{
    const struct stream *stream = holder_of(model, random_identity(BY_FAMILY, uid, family));
    return stream ? stream->process->job : NULL;
}

struct stream *stream_by_identity(const struct model *model, uint32_t uid,
                                  const uint8_t id[FRAME_ID_BYTES])
{
    return holder_of(model, random_identity(BY_STREAM, uid, id));
}

struct process *process_by_identity(const struct model *model, uint32_t uid, struct scoped_pid pid,
                                    uint64_t start_ticks)
{
    return holder_of(model, process_identity(uid, pid, start_ticks));
}

struct process *process_of_job(const struct job *job, struct scoped_pid pid, uint64_t start_ticks)
{
    struct process *newest = process_by_identity(job->model, job->info.uid, pid, start_ticks);
    if (!newest || newest->job == job)
        return newest;
    for (size_t i = job->process_count; i-- > 0;)
        if (job->processes[i]->start_ticks == start_ticks && has_pid(job->processes[i], pid))
            return job->processes[i];
    return NULL;
}

struct process *process_parent(const struct process *process)
{
    struct scoped_pid pid = {process->parent_pid, process->scopes.of_parent_pid};
    return process_of_job(process->job, pid, process->parent_start_ticks);
}
