/* What a report needs of a stretch of events. Digests of neighbours merge, so a report never has
 * to read the events themselves, and stays whole after they are thinned. */
#ifndef MODEL_EVENTS_DIGEST_H
#define MODEL_EVENTS_DIGEST_H

#include "common/trend.h"
#include "daemon/model/events/batch.h"

enum { DIGEST_JUMPS = 10 };

struct jump {
    uint64_t from, event; /* neighbouring recorded events */
    int64_t rss_kb;       /* the rise between their snapshots */
};

/* Peaks and trends are kept for memory fields and stats: from EVENT_VMEM_KB on. */
struct digest {
    uint64_t count;                    /* 0: nothing else is set */
    uint64_t present;                  /* fields that any event measured */
    struct event first, last, largest; /* largest: by rss */
    int64_t peak[EVENT_FIELDS];
    struct trend trend[EVENT_FIELDS]; /* x counts from the first event */
    unsigned jump_count;
    struct jump jumps[DIGEST_JUMPS]; /* largest first */
};

/* Adds a batch of events in order of number, which follow the digest's own. */
void digest_extend(struct digest *digest, const struct event_batch *batch);

/* Adds the digest of later events. */
void digest_merge(struct digest *digest, const struct digest *later);

/* The wall time, or the CPU time, from its first event to its last. NaN if unknown or negative. */
double digest_wall_s(const struct digest *digest);
double digest_cpu_s(const struct digest *digest);

bool event_is_larger(const struct event *event, const struct event *than);

void digest_encode(struct bytes *out, const struct digest *digest);
void digest_decode(struct reader *in, struct digest *digest);

#endif
