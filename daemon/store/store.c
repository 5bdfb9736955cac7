#include "daemon/store/store.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/log.h"
#include "daemon/store/collect.h"
#include "daemon/store/guard.h"
#include "daemon/store/load.h"
#include "daemon/store/retention.h"

enum {
    COMMIT_MS = 900, /* under a second, so that a change is on disk within one */
    LARGE_COMMIT_BYTES = 128 << 10,
};

/* A batch that fails is tried again as it is, while newer changes wait in the model, which is
 * bounded. So a full disk delays history and loses none. */
static bool prepare_commit(struct store *store, void *task)
{
    (void)task;
    if (!store->collector) {
        store->is_full = store->batch.size == 0 && store->wants_full;
        if (store->batch.size > 0)
            return true;
        store->wants_full = false;
    }
    if (!collect_changes(store))
        return false;
    store->stopped = store->stopping;
    store->wants_urgent = false;
    store->options.commit_began(store->options.context, store->is_full || store->stopping);
    store->has_jobs = store->model->job_count > 0;
    return true;
}

/* A cleaner of scratch space, or a user, may delete the files under the daemon. */
static void keep_in_place(struct store *store)
{
    const char *cause = store->options.claim_folder(store->options.context);
    if (cause)
        database_fail(&store->database, "%s", cause);
    else if (database_restore(&store->database, store->path))
        log_line(LOG_WARNING, "%s was deleted, and has been made again", store->path);
}

static void run_commit(struct store *store, void *task)
{
    (void)task;
    if (store->batch.size > 0 && store->has_jobs)
        keep_in_place(store);
    if (store->batch.size > 0)
        database_run_deferred(&store->database, &store->batch);
}

static void note_outcome(struct store *store)
{
    if (store->database.error[0]) {
        if (!store->error[0])
            log_line(LOG_ERR, "cannot write %s: %s; history waits in memory", store->path,
                     store->database.error);
        memcpy(store->error, store->database.error, sizeof store->error);
        store->model->counters.store_errors++;
        return;
    }
    if (store->error[0])
        log_line(LOG_INFO, "writing %s again", store->path);
    store->error[0] = '\0';
    store->commits += store->batch.size > 0;
    store->used_bytes = store->database.used_bytes;
    database_free_deferred(&store->batch);
}

static void finish_commit(struct store *store, void *task, int status)
{
    (void)task;
    size_t size = store->batch.size;
    store->commit_queued = false;
    note_outcome(store);
    if (status == 0)
        store->options.commit_ended(store->options.context);
    if (store->stopping) {
        if (status == 0 && !store->stopped)
            store_commit(store, true);
        return;
    }
    if (store->is_full || status != 0) {
        cache_evict(store);
        guard_review(store->model);
        retention_consider(store);
    } else if (size >= LARGE_COMMIT_BYTES) {
        /* A second of a fast client's rows would leave its digests strewn over many megabytes. */
        cache_evict_rows(store);
    }
    const struct model *model = store->model;
    if (status == 0 && (store->wants_full || store->wants_urgent)) {
        store_commit(store, store->wants_full);
    } else if (size == 0 && store->is_full && !model->running && !model->ended &&
               !model->all->changed) {
        uv_timer_stop(&store->timer);
    }
}

void store_commit(struct store *store, bool full)
{
    store->wants_full |= full;
    store->wants_urgent = true;
    if (store->commit_queued)
        return;
    store->commit_queued = true;
    struct task task = {.prepare = prepare_commit, .run = run_commit, .finish = finish_commit};
    store_enqueue(store, &task, sizeof task);
}

static void on_tick(uv_timer_t *timer)
{
    store_commit(timer->data, true);
}

void store_wake(struct store *store, bool urgent)
{
    store_keep_awake(store);
    if (urgent && !store->error[0])
        store_commit(store, false);
}

void store_follow_clock(struct store *store)
{
    if (!timeline_follow(store->options.timeline, store->model))
        return;
    job_destroy(store->sum);
    store->sum = job_create(store->model);
}

static void copy_sum(struct store *store)
{
    struct bytes save = {0};
    job_save(store->model->all, SAVE_WHOLE, &save);
    job_load(store->sum, reader_of(save.data, save.size));
    bytes_free(&save);
}

struct store *store_open(uv_loop_t *loop, struct model *model, const struct store_options *options)
{
    struct store *store = alloc_zeroed(1, sizeof *store);
    *store = (struct store){.loop = loop, .model = model, .options = *options};
    store->sum = job_create(model);
    snprintf(store->path, sizeof store->path, "%s/history.db", options->folder);
    database_open(&store->database, store->path);
    load_history(store);
    guard_load(store);
    database_accept(&store->database);
    if (store->database.error[0]) {
        log_line(LOG_ERR, "cannot use %s: %s%s", store->path, store->database.error,
                 store->database.unfit ? ". To start afresh, move it away." : "");
        store_close(store);
        return NULL;
    }
    copy_sum(store);
    store->newest_left = model->next_job_id - 1;
    uv_timer_init(loop, &store->timer);
    uv_idle_init(loop, &store->starter);
    store->timer.data = store->starter.data = store->work.data = store;
    uv_timer_start(&store->timer, on_tick, COMMIT_MS, COMMIT_MS);
    return store;
}

void store_start(struct store *store)
{
    guard_review(store->model);
    store->model->all->changed = true;
    store->is_full = true;
    while (!collect_changes(store))
        continue;
    run_commit(store, NULL);
    note_outcome(store);
    retention_consider(store);
}

bool store_is_working(const struct store *store)
{
    return store->current && !uv_is_active((const uv_handle_t *)&store->starter);
}

void store_stop(struct store *store)
{
    store->stopping = true;
    store_commit(store, true);
    store_finish_tasks(store);
}

int store_close(struct store *store)
{
    int status = store->error[0] ? -EIO : 0;
    database_close(&store->database);
    database_free_deferred(&store->batch);
    job_destroy(store->sum);
    free(store);
    return status;
}

struct store_status store_status(const struct store *store)
{
    return (struct store_status){
        .error = store->error[0] ? store->error : NULL,
        .size_bytes = (uint64_t)store->used_bytes,
        .commits = store->commits,
        .retain_days = store->options.retain_days,
    };
}
