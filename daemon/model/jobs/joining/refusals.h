/* The processes that were lately refused. A client tries again and again, and may get in at last,
 * and its job may begin only after the refusal. So its job counts it once, for as long as it stays
 * out. */
#ifndef MODEL_JOBS_JOINING_REFUSALS_H
#define MODEL_JOBS_JOINING_REFUSALS_H

#include "daemon/model/jobs/model.h"

struct refusal {
    enum loss kind;
    uint32_t uid, pid;
    uint64_t start_ticks;                               /* 0: unknown */
    uint8_t id[FRAME_ID_BYTES], family[FRAME_ID_BYTES]; /* zeros if only an observer saw it */
    uint64_t key_hash;                                  /* of the job key; 0: none */
    uint64_t job_id;                                    /* 0: it has no job yet */
    int64_t time_ms;
};

uint64_t refusal_key_hash(const char *key);

void refusals_add(struct model *model, struct refusal refusal);

/* A job has begun with a process of this family. */
void refusals_claim(struct job *job, const uint8_t family[FRAME_ID_BYTES], int64_t now_ms);

/* A stream has got in. It sends what it has kept, and what it could not keep is a gap. */
void refusals_withdraw(struct model *model, uint32_t uid, const uint8_t id[FRAME_ID_BYTES]);

#endif
