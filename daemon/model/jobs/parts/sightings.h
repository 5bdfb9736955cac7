/* Threads as they were seen at single moments: at a stall, a crash, a signal or a request. The
 * oldest go when there are too many, and crashes go last. */
#ifndef MODEL_JOBS_PARTS_SIGHTINGS_H
#define MODEL_JOBS_PARTS_SIGHTINGS_H

#include "daemon/model/calltree/trail.h"
#include "daemon/model/jobs/parts/overview.h"

enum { SIGHTINGS_MAX = 16384, SIGHTINGS_MAX_BYTES = 1 << 20 };

struct sighting {
    int64_t time_ms;
    struct who who;
    uint32_t tid;
    uint32_t stack; /* its number in `stacks` */
    uint8_t reason; /* an enum capture_reason */
    uint8_t state;  /* an enum thread_state */
};

struct sightings {
    struct sighting *list; /* in order of arrival */
    size_t count;
    struct intern stacks; /* each an encoded trail */
    bool changed;         /* since the last save */
};

/* The number of a stack, whose names are clean text. It is good until the next thinning. */
uint32_t sightings_add_stack(struct sightings *sightings, const struct trail *trail);
void sightings_add(struct sightings *sightings, struct sighting sighting);

/* Good until the sightings change. */
void sightings_trail(const struct sightings *sightings, uint32_t stack, struct trail *trail);

/* Adds the newest of `from` that fit the limits. */
void sightings_copy(struct sightings *to, const struct sightings *from, size_t most,
                    size_t most_bytes);

/* Keeps to the limits. Returns how many it has dropped. */
size_t sightings_thin(struct sightings *sightings);

extern const struct part sightings_part;

#endif
