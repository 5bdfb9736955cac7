#include "daemon/store/commit.h"

#include <stddef.h>
#include <string.h>

#include "daemon/log.h"
#include "daemon/store/collect.h"
#include "daemon/store/evict.h"
#include "daemon/store/retention.h"

enum { LARGE_COMMIT_BYTES = 128 << 10 };

static bool prepare_commit(struct store *store, struct task *task)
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
    if (!store->stopping)
        store->options.commit_began(store->options.context, store->is_full);
    return true;
}

static int run_commit(struct database *database, struct task *task)
{
    struct store *store = (struct store *)((char *)task - offsetof(struct store, commit));
    if (store->batch.size == 0)
        return 0;
    int status = database_run_deferred(database, &store->batch);
    if (status == 0)
        database_integer(database, GET_USED_BYTES, NO_VALUES, &store->measured_bytes);
    return status;
}

static void note_outcome(struct store *store, int status)
{
    if (status != 0) {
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
    store->used_bytes = store->measured_bytes;
    bytes_free(&store->batch);
}

static void finish_commit(struct store *store, struct task *task, int status)
{
    (void)task;
    size_t size = store->batch.size;
    store->commit_queued = false;
    note_outcome(store, status);
    if (store->stopping) {
        if (status == 0 && !store->stopped)
            commit_request(store, true);
        return;
    }
    if (status == 0)
        store->options.commit_ended(store->options.context);
    if (store->is_full || status != 0) {
        evict(store);
        retention_consider(store);
    } else if (size >= LARGE_COMMIT_BYTES) {
        /* A second of a fast client's rows would leave its digests strewn over many megabytes. */
        evict_rows(store);
    }
    const struct model *model = store->model;
    if (status == 0 && (store->wants_full || store->wants_urgent)) {
        commit_request(store, store->wants_full);
    } else if (size == 0 && store->is_full && !model->running && !model->ended &&
               !model->all->changed) {
        uv_timer_stop(&store->timer);
    }
}

void commit_request(struct store *store, bool full)
{
    store->wants_full |= full;
    store->wants_urgent = true;
    if (store->commit_queued)
        return;
    store->commit_queued = true;
    store->commit =
        (struct task){.prepare = prepare_commit, .run = run_commit, .finish = finish_commit};
    store_enqueue(store, &store->commit);
}

void commit_now(struct store *store)
{
    store->is_full = true;
    while (!collect_changes(store))
        continue;
    note_outcome(store, run_commit(&store->database, &store->commit));
}
