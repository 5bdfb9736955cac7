#include "daemon/store/store.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "daemon/log.h"
#include "daemon/store/commit.h"
#include "daemon/store/load.h"
#include "daemon/store/migrate.h"
#include "daemon/store/retention.h"

/* Under a second, so that a change is on disk within one. */
enum { COMMIT_MS = 900 };

static void on_tick(uv_timer_t *timer)
{
    commit_request(timer->data, true);
}

void store_wake(struct store *store, bool urgent)
{
    store_keep_awake(store);
    if (urgent && !store->error[0] && !store->stopping)
        commit_request(store, false);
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
    size_t size = strlen(options->folder) + sizeof "/history.db";
    *store = (struct store){
        .loop = loop, .model = model, .options = *options, .path = alloc_zeroed(size, 1)};
    store->sum = job_create(model);
    snprintf(store->path, size, "%s/history.db", options->folder);
    if (database_open(&store->database, store->path) != 0 || load_running_jobs(store) != 0 ||
        migrate_saves(store) != 0 || database_accept(&store->database) != 0) {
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
    store->model->all->changed = true;
    commit_now(store);
    retention_consider(store);
}

void store_stop(struct store *store)
{
    store->stopping = true;
    uv_close((uv_handle_t *)&store->timer, NULL);
    commit_request(store, true);
}

int store_close(struct store *store)
{
    int status = store->error[0] ? -EIO : 0;
    database_close(&store->database);
    bytes_free(&store->batch);
    job_destroy(store->sum);
    free(store->path);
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
