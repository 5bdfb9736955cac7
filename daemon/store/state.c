#include "daemon/store/state.h"

#include <errno.h>
#include <stdlib.h>
#include <utlist.h>

#include "daemon/log.h"

struct stored *stored_of(struct job *job)
{
    if (!job->stored)
        job->stored = alloc_zeroed(1, sizeof(struct stored));
    return job->stored;
}

void store_keep_awake(struct store *store)
{
    if (!uv_is_active((uv_handle_t *)&store->timer))
        uv_timer_again(&store->timer);
}

static void start_task(uv_idle_t *starter);

static void run_task(uv_work_t *work)
{
    struct store *store = work->data;
    store->database.error[0] = '\0';
    store->current->run(store, store->current);
}

static void finish_task(uv_work_t *work, int cancelled)
{
    (void)cancelled;
    struct store *store = work->data;
    struct task *task = store->current;
    const char *error = store->database.error;
    if (error[0] && task->verb) {
        store->model->counters.store_errors++;
        log_line(LOG_ERR, "cannot %s %s: %s", task->verb, store->path, error);
    }
    store->used_bytes = store->database.used_bytes;
    task->finish(store, task, error[0] ? -EIO : 0);
    free(task);
    store->current = NULL;
    if (store->tasks) {
        uv_idle_start(&store->starter, start_task);
    } else if (!uv_is_active((uv_handle_t *)&store->timer)) {
        sqlite3_db_release_memory(store->database.sqlite);
        store->options.rested(store->options.context);
    }
}

/* Whether the next task is ready to run. */
static bool prepare_task(struct store *store)
{
    if (!store->current) {
        store->current = store->tasks;
        DL_DELETE(store->tasks, store->current);
    }
    return !store->current->prepare || store->current->prepare(store, store->current);
}

static void start_task(uv_idle_t *starter)
{
    struct store *store = starter->data;
    if (!prepare_task(store))
        return;
    uv_idle_stop(starter);
    uv_queue_work(store->loop, &store->work, run_task, finish_task);
}

void store_finish_tasks(struct store *store)
{
    while (store->current || store->tasks) {
        if (prepare_task(store)) {
            run_task(&store->work);
            finish_task(&store->work, 0);
        }
    }
}

void store_enqueue(struct store *store, const void *task, size_t size)
{
    struct task *copy = alloc_copy(task, size);
    DL_APPEND(store->tasks, copy);
    store_keep_awake(store); /* to let go of what the task leaves in memory */
    if (!store->current)
        uv_idle_start(&store->starter, start_task);
}
