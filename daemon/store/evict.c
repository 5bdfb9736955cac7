#include "daemon/store/evict.h"

#include <utlist.h>

#include "daemon/model/findings/scrape.h"
#include "daemon/model/jobs/lifecycle.h"
#include "daemon/store/fetch.h"

enum {
    /* Long enough for the next page of a reply, or a dashboard's next poll. */
    LINGER_MS = 2000,
    /* Ended jobs that wait for a failing disk. */
    UNSTORED_MAX_JOBS = 4096,
    /* And those that wait to be joined again. Past this the oldest leave early. */
    JOINABLE_MAX_JOBS = 1024,
};

/* Whether what was last collected of the job has been committed. */
static bool is_on_disk(const struct store *store, struct job *job)
{
    return stored_of(job)->commit <= store->commits;
}

static bool may_unload(const struct store *store, struct job *job)
{
    return stored_of(job)->holds == 0 && is_on_disk(store, job);
}

void evict_rows(struct store *store)
{
    struct job *job = NULL;
    DL_FOREACH (store->model->running, job)
        for (size_t i = 0; i < job->process_count && may_unload(store, job); i++)
            events_unload(&job->processes[i]->events);
}

static void tidy_events(struct store *store, struct job *job)
{
    bool waiting = false;
    if (!may_unload(store, job))
        return;
    for (size_t i = 0; i < job->process_count; i++) {
        struct events *events = &job->processes[i]->events;
        events_unload(events);
        events->in_use = false;
        waiting |= events->waiting;
    }
    if (waiting)
        fetch_events(store, job, NULL, NULL);
}

static bool may_leave(const struct store *store, struct job *job, bool crowded)
{
    const struct stored *stored = stored_of(job);
    bool joinable = !crowded && !stored->from_disk && (job->info.key || job->forked) &&
                    timeline_now_ms(store->model) - job->info.life.end_ms <= MODEL_REJOIN_MS;
    return !job->changed && is_on_disk(store, job) && stored->holds == 0 && !joinable &&
           uv_now(store->loop) - stored->used_ms >= LINGER_MS;
}

static void shed_unstored(struct store *store)
{
    struct model *model = store->model;
    struct job *job = NULL;
    struct job *next = NULL;
    size_t count = 0;
    DL_COUNT(model->ended, job, count);
    DL_FOREACH_SAFE (model->ended, job, next) {
        if (count > UNSTORED_MAX_JOBS && stored_of(job)->save_bytes == 0 &&
            stored_of(job)->holds == 0) {
            model_forget(model, job);
            model->counters.jobs_lost++;
            count--;
        }
    }
}

void evict(struct store *store)
{
    struct model *model = store->model;
    struct job *job = NULL;
    struct job *next = NULL;
    if (store->error[0])
        shed_unstored(store);
    DL_FOREACH (model->running, job)
        tidy_events(store, job);
    size_t left = 0;
    DL_COUNT(model->ended, job, left);
    DL_FOREACH_SAFE (model->ended, job, next) {
        tidy_events(store, job);
        if (may_leave(store, job, left-- > JOINABLE_MAX_JOBS)) {
            store->newest_left =
                job->info.id > store->newest_left ? job->info.id : store->newest_left;
            if (!stored_of(job)->from_disk) {
                store->retained_ms = 0; /* retention has spared it so far */
                scrape_keep(job, timeline_now_ms(store->model));
            }
            model_forget(model, job);
        }
    }
}
