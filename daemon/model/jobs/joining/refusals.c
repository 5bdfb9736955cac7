#include "daemon/model/jobs/joining/refusals.h"

#include <string.h>
#include <xxhash.h>

#include "common/alloc.h"
#include "daemon/model/jobs/joining/by_identity.h"

/* Past this the oldest is forgotten, and counts anew if it tries again. */
enum { MOST_REFUSALS = 4096 };

uint64_t refusal_key_hash(const char *key)
{
    return key && key[0] ? XXH3_64bits(key, strlen(key)) : 0;
}

static bool is_of_stream(const struct refusal *refusal, uint32_t uid, const uint8_t *id)
{
    return refusal->uid == uid && memcmp(refusal->id, id, FRAME_ID_BYTES) == 0;
}

static bool is_same_process(const struct refusal *a, const struct refusal *b)
{
    return a->pid == b->pid && a->start_ticks == b->start_ticks;
}

/* A process can have several streams, such as its own and its observer's. One counts for all. */
static void count(struct model *model, const struct refusal *refusal, int change)
{
    for (size_t i = 0; refusal->start_ticks && i < model->refusal_count; i++) {
        const struct refusal *other = &model->refusals[i];
        if (other != refusal && other->job_id == refusal->job_id && other->kind == refusal->kind &&
            is_same_process(other, refusal))
            return;
    }
    struct job *job = refusal->job_id ? job_by_id(model, refusal->job_id) : NULL;
    if (job) {
        losses_add(&job->losses, refusal->kind, (uint64_t)change);
        job->changed = true;
    }
}

static void forget(struct model *model, size_t place)
{
    memmove(model->refusals + place, model->refusals + place + 1,
            (--model->refusal_count - place) * sizeof *model->refusals);
}

void refusals_add(struct model *model, struct refusal refusal)
{
    for (size_t i = 0; i < model->refusal_count; i++) {
        const struct refusal *known = &model->refusals[i];
        if (!is_of_stream(known, refusal.uid, refusal.id) || !is_same_process(known, &refusal))
            continue;
        if (known->job_id)
            return;
        forget(model, i);
        break;
    }
    if (model->refusal_count == MOST_REFUSALS)
        forget(model, 0);
    count(model, &refusal, 1);
    model->refusals = alloc_extend(model->refusals, &model->refusal_count, model->refusal_count + 1,
                                   sizeof refusal);
    model->refusals[model->refusal_count - 1] = refusal;
}

void refusals_claim(struct job *job, const uint8_t family[FRAME_ID_BYTES], int64_t now_ms)
{
    struct model *model = job->model;
    uint64_t key_hash = job->alone ? 0 : refusal_key_hash(job->info.key);
    for (size_t i = 0; i < model->refusal_count; i++) {
        struct refusal *refusal = &model->refusals[i];
        bool is_kin = memcmp(refusal->family, family, FRAME_ID_BYTES) == 0 ||
                      (key_hash && refusal->key_hash == key_hash);
        if (is_kin && !refusal->job_id && refusal->uid == job->info.uid &&
            now_ms - refusal->time_ms <= MODEL_REJOIN_MS) {
            refusal->job_id = job->info.id;
            count(model, refusal, 1);
        }
    }
}

void refusals_withdraw(struct model *model, uint32_t uid, const uint8_t id[FRAME_ID_BYTES])
{
    for (size_t i = 0; i < model->refusal_count; i++) {
        if (is_of_stream(&model->refusals[i], uid, id)) {
            count(model, &model->refusals[i], -1);
            forget(model, i);
            return;
        }
    }
}
