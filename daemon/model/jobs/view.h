/* What somebody may see. */
#ifndef MODEL_JOBS_VIEW_H
#define MODEL_JOBS_VIEW_H

#include <stdbool.h>
#include <stdint.h>

#define VIEW_NEVER INT64_MAX

/* All that belongs to `uid`, and of the rest what came from a certain point on. A view of zeros
 * shows everything. */
struct view {
    uint32_t uid;
    uint64_t first_job, first_benchmark; /* ids, or VIEW_NEVER */
    int64_t first_ms;                    /* of the sum over all jobs, or VIEW_NEVER */
};

static inline struct view view_of_own(uint32_t uid)
{
    return (struct view){uid, VIEW_NEVER, VIEW_NEVER, VIEW_NEVER};
}

static inline bool view_is_whole(const struct view *view)
{
    return view->first_job == 0;
}

static inline bool view_shows_job(const struct view *view, uint64_t id, uint32_t uid)
{
    return uid == view->uid || id >= view->first_job;
}

#endif
