/* What a report says of a process's events. It comes from their digests, so its cost and its size
 * do not depend on their number. */
#ifndef MODEL_JOBS_PARTS_EVENT_FIGURES_H
#define MODEL_JOBS_PARTS_EVENT_FIGURES_H

#include "daemon/model/events/events.h"

/* A least-squares line. Its figures are NaN where there are too few points. */
struct fit {
    double slope, standard_error, points;
    double mean_x, mean_y; /* which it passes through */
};

struct fit fit_of(const struct trend *trend);

struct event_figures {
    uint64_t count, dropped, thinned; /* as in struct events */
    bool any_recorded;
    uint64_t first, last;               /* the lowest number recorded, and the highest of all */
    uint64_t latest;                    /* the number of the last in time */
    double per_second, cpu_s_per_event; /* or NaN */
    uint64_t present;                   /* the fields that have a peak */
    int64_t peak[EVENT_FIELDS];
    struct fit fit[EVENT_FIELDS]; /* against the event's number, or its place */
    size_t jump_count;
    struct jump jumps[DIGEST_JUMPS]; /* largest first */

    /* Where the numbers do not follow time, the fits are against places, as in arrivals.h. */
    bool by_arrival;
    uint64_t first_place, last_place;      /* of the fits */
    struct jump jump_places[DIGEST_JUMPS]; /* the jumps again */
};

/* A jump, on the axis of the fits. */
static inline const struct jump *event_figures_placed(const struct event_figures *figures,
                                                      size_t index)
{
    return figures->by_arrival ? &figures->jump_places[index] : &figures->jumps[index];
}

/* As of no events. */
void event_figures_init(struct event_figures *figures);

/* Fits by number start at event `fit_from`. Returns 0, or -EAGAIN as events.h does. */
int event_figures_measure(struct event_figures *figures, struct events *events, uint64_t fit_from);

/* Of a pointer to figures, which may be NULL. */
extern const struct part event_figures_part;

#endif
