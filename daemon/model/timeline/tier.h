/* Bins of one width, in pages. Pages behind the newest are packed, which makes idle and steady
 * stretches almost free. */
#ifndef MODEL_TIMELINE_TIER_H
#define MODEL_TIMELINE_TIER_H

#include "daemon/model/part.h"
#include "proto/frames/frame.h"

/* Consecutive bins of one width, from any start. */
struct bin_run {
    int64_t start_ms, bin_ms;
    size_t count;
    const struct bin *bins;
    const struct bin_run *sums; /* may be NULL; see series_sum_up */
};

static inline int64_t bin_run_end_ms(const struct bin_run *run)
{
    return run->start_ms + run->bin_ms * (int64_t)run->count;
}

/* Adds what a run has between two times within it to bins of a width, the first of which holds
 * `from_ms`. Wider bins are spread evenly. `until_ms` is the run's end, or a multiple of the width.
 */
void bin_run_pour(const struct bin_run *run, int64_t from_ms, int64_t until_ms, int64_t width_ms,
                  struct bin *bins);

/* Times from outside must lie in the centuries whose nanoseconds fit in 64 bits. */
static inline bool timeline_holds(int64_t time_ms)
{
    return time_ms > -(INT64_C(1) << 43) && time_ms < INT64_C(1) << 43;
}

struct tier {
    int64_t width_ms;
    int64_t floor_ms;        /* earlier time is forgotten */
    int64_t changed_from_ms; /* since the last save; INT64_MAX: nothing */
    struct page *pages;
    int64_t first_page; /* pages are numbered from the epoch */
    size_t page_count;
    size_t packed_pages; /* this many at the front are known to be packed */
    int64_t tried_page;  /* no earlier one is to be packed while it is hot */
};

void tier_init(struct tier *tier, int64_t width_ms);
void tier_clear(struct tier *tier);
void tier_pack(struct tier *tier);
void tier_add(struct tier *tier, const struct bin_run *run);
/* Counts a run as added, for the next save. */
void tier_expect(struct tier *tier, const struct bin_run *run);
void tier_forget_before(struct tier *tier, int64_t floor_ms);

/* Moves the pages that end by a time into a new tier, if they take some bytes at least. */
bool tier_split(struct tier *tier, int64_t until_ms, size_t least_bytes, struct tier *out);

/* The time that its pages cover. */
int64_t tier_start_ms(const struct tier *tier);
int64_t tier_end_ms(const struct tier *tier);

/* Merges bins up to a multiple of the present width. */
void tier_widen(struct tier *tier, int64_t width_ms);

/* As series_read. */
void tier_read(const struct tier *tier, int64_t start_ms, int64_t bin_ms, size_t count,
               struct bin *out);

/* Adds what another tier holds, whose bins are no wider. */
void tier_merge(struct tier *tier, const struct tier *other);

/* What a tier's save starts with. `first` counts bins from the epoch. */
struct tier_extent {
    int64_t width_ms, floor_ms, first;
    size_t count;
};
struct tier_extent tier_read_extent(struct reader *in);

void tier_save(struct tier *tier, enum save_scope scope, int64_t end_ms, struct bytes *out);
/* Reads the rest of a save. */
void tier_restore(struct tier *tier, struct tier_extent extent, struct reader *in);

/* The bins that have changed since the last save, alone, as if `more` had been added. All lie
 * before `end_ms`. */
void tier_save_news(struct tier *tier, const struct bin_run *more, int64_t end_ms,
                    struct bytes *out);
/* Returns what adding would turn this tier's bins into those, with the bins from malloc. */
struct bin_run tier_compare_news(const struct tier *tier, int64_t end_ms, struct reader *in);

static inline void bins_accumulate(struct bin *sum, const struct bin *bins, size_t count)
{
    struct bin total = *sum;
    for (size_t i = 0; i < count; i++) {
        total.busy_ns += bins[i].busy_ns;
        total.alive_ns += bins[i].alive_ns;
    }
    *sum = total;
}

/* The part of a bin's time that lies in its first `part_ms`. It rises with part_ms, so differences
 * of it spread a bin without losing a nanosecond, and none has more busy than alive time. */
struct bin bin_share(struct bin bin, int64_t part_ms, int64_t bin_ms);

#endif
