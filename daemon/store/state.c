#include "daemon/store/state.h"

#include <utlist.h>

#include "daemon/log.h"

struct stored *stored_of(struct job *job)
{
    if (!job->stored)
        job->stored = alloc_zeroed(1, sizeof(struct stored));
    return job->stored;
}

void store_read_failed(struct store *store)
{
    store->model->counters.store_errors++;
    log_line(LOG_ERR, "cannot read %s: %s", store->path, store->database.error);
}

void store_keep_awake(struct store *store)
{
    if (!store->stopping && !uv_is_active((uv_handle_t *)&store->timer))
        uv_timer_again(&store->timer);
}

static void start_task(uv_idle_t *starter);

static void run_task(uv_work_t *work)
{
    struct store *store = work->data;
    store->current->status = store->current->run(&store->database, store->current);
}

static void finish_task(uv_work_t *work, int cancelled)
{
    (void)cancelled;
    struct store *store = work->data;
    if (store->current->finish)
        store->current->finish(store, store->current, store->current->status);
    store->current = NULL;
    if (store->tasks) {
        uv_idle_start(&store->starter, start_task);
    } else if (store->stopping) {
        uv_close((uv_handle_t *)&store->starter, NULL);
    } else if (!uv_is_active((uv_handle_t *)&store->timer)) {
        sqlite3_db_release_memory(store->database.sqlite);
        store->options.rested(store->options.context);
    }
}

static void start_task(uv_idle_t *starter)
{
    struct store *store = starter->data;
    if (!store->current) {
        store->current = store->tasks;
        DL_DELETE(store->tasks, store->current);
    }
    if (store->current->prepare && !store->current->prepare(store, store->current))
        return;
    uv_idle_stop(starter);
    uv_queue_work(store->loop, &store->work, run_task, finish_task);
}

void store_enqueue(struct store *store, struct task *task)
{
    DL_APPEND(store->tasks, task);
    store_keep_awake(store); /* to let go of what the task leaves in memory */
    if (!store->current)
        uv_idle_start(&store->starter, start_task);
}
