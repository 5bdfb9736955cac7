/* What a series is made of, and how its tiers are kept in step. Others use series.h. */
#ifndef MODEL_TIMELINE_SERIES_TIERS_H
#define MODEL_TIMELINE_SERIES_TIERS_H

#include "daemon/model/timeline/shelves.h"

enum { MAX_TIERS = 3, STAGE_BIN_MS = SERIES_COARSE_BIN_MS, STAGE_BINS = 40 };

/* The last tier covers the whole life, in at most `life_bins`. */
struct shape {
    size_t tiers;
    int64_t width_ms[MAX_TIERS], keep_ms[MAX_TIERS - 1], life_bins;
};

struct series {
    const struct shape *shape;
    int64_t start_ms, end_ms; /* of all data; start_ms is the larger while there is none */
    bool start_saved;
    struct tier tiers[MAX_TIERS]; /* finest first */
    struct shelves shelves;       /* of the 100 ms tier */
    /* The newest seconds, not yet in the tiers of 100 ms and wider. So those can stay packed, and
     * their pages, which with many processes are never in the cache, are seldom visited. */
    int64_t stage_ms;
    size_t staged;
    struct bin stage[STAGE_BINS];
};

static inline bool has_fine_tier(const struct series *series)
{
    return series->shape->width_ms[0] == 1;
}

static inline struct tier *life_tier(struct series *series)
{
    return &series->tiers[series->shape->tiers - 1];
}

static inline struct bin_run staged_run(const struct series *series)
{
    return (struct bin_run){series->stage_ms, STAGE_BIN_MS, series->staged, series->stage, NULL};
}

struct series *series_of_shape(const struct shape *shape);

/* Adds a run to the tiers of 100 ms and wider. */
void series_add_coarse(struct series *series, const struct bin_run *run);

/* Stages a run instead, unless it is too long or starts before what is staged. */
bool series_stage(struct series *series, const struct bin_run *run);

/* Moves the stage into the tiers. The series may be NULL. */
void series_unstage(struct series *series);

/* Makes room for data from that time, by widening and forgetting. */
void series_cover(struct series *series, int64_t start_ms, int64_t end_ms);

/* Adds another. Fine bins remain only for the time in which both have them. */
void series_merge(struct series *series, struct series *other);

#endif
