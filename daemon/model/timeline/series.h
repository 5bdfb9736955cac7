/* Busy time along the timeline. Each addition goes to several tiers: fine ones that forget, and a
 * last one that widens its bins to cover everything. So sums are conserved at every width. */
#ifndef MODEL_TIMELINE_SERIES_H
#define MODEL_TIMELINE_SERIES_H

#include "daemon/model/timeline/shelves.h"

enum series_kind {
    SERIES_JOB,     /* 1 ms for a minute, 100 ms for an hour */
    SERIES_PROCESS, /* 100 ms for ten minutes */
    SERIES_THREAD,  /* 100 ms for a minute */
    SERIES_COARSE,  /* as SERIES_JOB, without the 1 ms bins */
};

/* What is left of a run from `from_ms` on, summed. Bins count as evenly filled. */
struct bin bin_run_sum_from(const struct bin_run *run, int64_t from_ms);

struct series;

struct series *series_create(enum series_kind kind);
void series_destroy(struct series *series);

/* Bins wider than a tier's are spread evenly over it. */
void series_add(struct series *series, const struct bin_run *run);

/* A run's `sums`, which spare each of several series the work. They take a bin of `room` for each
 * SERIES_COARSE_BIN_MS that the run touches. */
struct bin_run series_sum_up(const struct bin_run *run, struct bin *room);

/* Shrinks a series, which may be NULL, that expects nothing more. */
void series_pack(struct series *series);

/* Where the newest data ends. */
int64_t series_end_ms(const struct series *series);
/* From its oldest data to its newest. */
int64_t series_span_ms(const struct series *series);
/* Whether a save of changes would hold anything. */
bool series_has_news(struct series *series);

/* The finest width stored at a time, and in *until_ms where a finer one starts, or INT64_MAX. */
int64_t series_width_ms(const struct series *series, int64_t at_ms, int64_t *until_ms);

/* Returns 0 if series_read can give these bins, or -EAGAIN until the store has brought them. A
 * width of the last tier needs no shelves. */
int series_require(const struct series *series, int64_t start_ms, int64_t bin_ms, size_t count);

/* Fills `count` bins. `bin_ms` is a multiple of the width at `start_ms`, and `start_ms` of
 * `bin_ms`. A NULL series, and time without data, read as zeros. */
void series_read(const struct series *series, int64_t start_ms, int64_t bin_ms, size_t count,
                 struct bin *out);

/* As shelves_take. A whole save must follow, and be stored together with `out`. */
const struct shelf *series_shelve(struct series *series, struct bytes *out);
struct shelves *series_shelves(struct series *series);

/* Adds a SERIES_COARSE to all but the 1 ms bins of a SERIES_JOB, and leaves NULL in its place.
 * Either may be NULL. */
void series_move_coarse(struct series **from, struct series **into);

/* Saves a series, which may be NULL. Loading applies that to *series, and may create it. */
void series_save(struct series *series, struct saving *saving);
void series_load(struct series **series, enum series_kind kind, struct loading *loading);

/* Each of a pointer to a series, which may be NULL. */
extern const struct part job_series_part, process_series_part;

#endif
