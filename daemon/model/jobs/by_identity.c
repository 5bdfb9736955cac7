#include "daemon/model/jobs/by_identity.h"

#include "common/alloc.h"
#include "common/hash.h"

enum kind { BY_ID, BY_KEY, BY_FAMILY, BY_STREAM, BY_PROCESS };

struct identity {
    uint32_t kind, uid;
    uint64_t value[2];
};

struct claim {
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

static struct claim *find(const struct model *model, struct identity identity)
{
    struct claim *claim = NULL;
    HASH_FIND(hh, model->claims, &identity, sizeof identity, claim);
    return claim;
}

static void *holder_of(const struct model *model, struct identity identity)
{
    struct claim *claim = find(model, identity);
    return claim ? claim->holder : NULL;
}

static void take(struct model *model, struct identity identity, void *holder)
{
    struct claim *claim = find(model, identity);
    if (!claim) {
        claim = alloc_zeroed(1, sizeof *claim);
        claim->identity = identity;
        HASH_ADD(hh, model->claims, identity, sizeof identity, claim);
    }
    claim->holder = holder;
}

static void release(struct model *model, struct identity identity, const void *holder)
{
    struct claim *claim = find(model, identity);
    if (model->claims && claim && claim->holder == holder) {
        HASH_DEL(model->claims, claim);
        free(claim);
    }
}

void claim_job(struct job *job, bool joinable)
{
    take(job->model, (struct identity){BY_ID, 0, {job->info.id}}, job);
    if (joinable && job->info.key)
        take(job->model, key_identity(job->info.uid, job->info.key), job);
}

void claim_process(struct process *process)
{
    if (process->start_ticks)
        take(process->job->model, process_identity(process), process);
}

void claim_stream(struct stream *stream)
{
    static const uint8_t none[FRAME_ID_BYTES];
    struct job *job = stream->process->job;
    uint32_t uid = job->info.uid;
    take(job->model, random_identity(BY_STREAM, uid, stream->id), stream);
    /* The first of a family keeps it: later ones are more likely to be folded away. */
    if (memcmp(stream->family, none, sizeof none) != 0 &&
        claimed_family(job->model, uid, stream->family) != job)
        take(job->model, random_identity(BY_FAMILY, uid, stream->family), stream);
}

void unclaim_process(struct process *process)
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

void unclaim_job(struct job *job)
{
    release(job->model, (struct identity){BY_ID, 0, {job->info.id}}, job);
    if (job->info.key)
        release(job->model, key_identity(job->info.uid, job->info.key), job);
    for (size_t i = 0; i < job->process_count; i++)
        unclaim_process(job->processes[i]);
}

struct job *claimed_id(const struct model *model, uint64_t id)
{
    return holder_of(model, (struct identity){BY_ID, 0, {id}});
}

struct job *claimed_key(const struct model *model, uint32_t uid, const char *key)
{
    return holder_of(model, key_identity(uid, key));
}

struct job *claimed_family(const struct model *model, uint32_t uid,
                           const uint8_t family[FRAME_ID_BYTES])
{
    const struct stream *stream = holder_of(model, random_identity(BY_FAMILY, uid, family));
    return stream ? stream->process->job : NULL;
}

struct stream *claimed_stream(const struct model *model, uint32_t uid,
                              const uint8_t id[FRAME_ID_BYTES])
{
    return holder_of(model, random_identity(BY_STREAM, uid, id));
}

struct process *claimed_process(const struct model *model, uint32_t uid, uint32_t pid,
                                uint64_t start_ticks)
{
    return holder_of(model, (struct identity){BY_PROCESS, uid, {pid, start_ticks}});
}
