/* Bins of 100 ms are most of a job's memory, and would be most of each whole save. So all
 * but the newest are taken out of their tier, stored once, and fetched for a query. Such a *shelf*
 * never changes: what comes late goes into the tier as ever, and a reader adds the two up. */
#ifndef MODEL_TIMELINE_SHELVES_H
#define MODEL_TIMELINE_SHELVES_H

#include "daemon/model/timeline/tier.h"

enum { SERIES_COARSE_BIN_MS = 100 }; /* of shelves, a series' stage and a run's sums */

/* It starts zeroed. */
struct shelves {
    struct shelf {
        uint64_t id; /* a hash of its bins, so that equal series of a job share a stored one */
        int64_t start_ms, end_ms;
        struct tier *bins;  /* NULL while only the store has them */
        uint8_t open_turns; /* they stay until the store has counted this down */
        bool wanted;
    } * list;
    size_t count;
};

void shelves_free(struct shelves *shelves);

/* Forgets the shelves that the tier has outlived. Then moves its bins before a time to a new one,
 * and fills the empty `out` with that. NULL if they are too few to be worth it. */
const struct shelf *shelves_take(struct shelves *shelves, struct tier *tier, int64_t until_ms,
                                 struct bytes *out);

/* Returns 0 if those that reach into some time are in memory; else marks them, and -EAGAIN. */
int shelves_require(const struct shelves *shelves, int64_t start_ms, int64_t end_ms);

/* The store's answer: what shelves_take gave it. Returns 0 or -EBADMSG. */
int shelf_supply(struct shelf *shelf, int64_t width_ms, struct reader in);

/* Counts a turn, and gives up the bins that nobody reads. Call it only when they are committed.
 * Returns whether any stay. */
bool shelves_unload(struct shelves *shelves);

/* As tier_read, but adds to `out`. They must have been required. */
void shelves_read(const struct shelves *shelves, int64_t start_ms, int64_t bin_ms, size_t count,
                  struct bin *out);

/* Adds another's to a tier and its shelves: the bins of those in memory, and the rest as they are.
 */
void shelves_merge(struct shelves *shelves, struct tier *tier, const struct shelves *other);

/* The list alone. Loading replaces it. */
void shelves_save(const struct shelves *shelves, struct bytes *out);
void shelves_load(struct shelves *shelves, struct reader *in);

#endif
