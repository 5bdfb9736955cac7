#include "daemon/model/jobs/by_identity.h"

#include "common/alloc.h"
#include "common/hash.h"

enum kind { BY_ID, BY_KEY, BY_FAMILY, BY_STREAM, BY_PROCESS };

struct identity {
    uint32_t kind, uid;
    uint64_t value[2];
};

struct identity_entry {
    struct identity identity;
    void *holder;
    UT_hash_handle hh;
};

static struct identity random_identity(enum kind kind, uint32_t uid,
                                       const uint8_t id[FRAME_ID_BYTES])
{
    struct identity identity = {kind, uid, {0}};
    memcpy(identity.value, id, sizeof identity.value);
    return identity;
}

static struct identity key_identity(uint32_t uid, const char *key)
{
    XXH128_hash_t hash = XXH3_128bits(key, strlen(key));
    return (struct identity){BY_KEY, uid, {hash.low64, hash.high64}};
}

static struct identity process_identity(const struct process *process)
{
    return (struct identity){
        BY_PROCESS, process->job->info.uid, {process->pid, process->start_ticks}};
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

static void take(struct model *model, struct identity identity, void *holder)
{
    struct identity_entry *entry = find(model, identity);
    if (!entry) {
        entry = alloc_zeroed(1, sizeof *entry);
        entry->identity = identity;
        HASH_ADD(hh, model->identities, identity, sizeof identity, entry);
    }
    entry->holder = holder;
}

static void release(struct model *model, struct identity identity, const void *holder)
{
    struct identity_entry *entry = find(model, identity);
    if (model->identities && entry && entry->holder == holder) {
        HASH_DEL(model->identities, entry);
        free(entry);
    }
}

void by_identity_add_job(struct job *job, bool joinable)
{
    take(job->model, (struct identity){BY_ID, 0, {job->info.id}}, job);
    if (joinable && job->info.key)
        take(job->model, key_identity(job->info.uid, job->info.key), job);
}

void by_identity_add_process(struct process *process)
{
    if (process->start_ticks)
        take(process->job->model, process_identity(process), process);
}

void by_identity_add_stream(struct stream *stream)
{
    static const uint8_t none[FRAME_ID_BYTES];
    struct job *job = stream->process->job;
    uint32_t uid = job->info.uid;
    take(job->model, random_identity(BY_STREAM, uid, stream->id), stream);
    /* The first of a family keeps it: later ones are more likely to be folded away. */
    if (memcmp(stream->family, none, sizeof none) != 0 &&
        job_by_family(job->model, uid, stream->family) != job)
        take(job->model, random_identity(BY_FAMILY, uid, stream->family), stream);
}

void by_identity_remove_process(struct process *process)
{
    struct model *model = process->job->model;
    uint32_t uid = process->job->info.uid;
    release(model, process_identity(process), process);
    for (size_t i = 0; i < process->stream_count; i++) {
        const struct stream *stream = process->streams[i];
        release(model, random_identity(BY_STREAM, uid, stream->id), stream);
        release(model, random_identity(BY_FAMILY, uid, stream->family), stream);
    }
}

void by_identity_remove_job(struct job *job)
{
    release(job->model, (struct identity){BY_ID, 0, {job->info.id}}, job);
    if (job->info.key)
        release(job->model, key_identity(job->info.uid, job->info.key), job);
    for (size_t i = 0; i < job->process_count; i++)
        by_identity_remove_process(job->processes[i]);
}

struct job *job_by_id(const struct model *model, uint64_t id)
{
    return holder_of(model, (struct identity){BY_ID, 0, {id}});
}

struct job *job_by_key(const struct model *model, uint32_t uid, const char *key)
{
    return holder_of(model, key_identity(uid, key));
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

struct process *process_by_identity(const struct model *model, uint32_t uid, uint32_t pid,
                                    uint64_t start_ticks)
{
    return holder_of(model, (struct identity){BY_PROCESS, uid, {pid, start_ticks}});
}
