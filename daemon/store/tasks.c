/* Runs the store's tasks one after another on a worker thread. */
#include <utlist.h>

#include "daemon/store/internal.h"

static void run_task(uv_work_t *work)
{
    struct store *store = work->data;
    store->work_status = store->current->run(&store->database, store->current);
}

static void start_task(uv_idle_t *starter);

static void finish_task(uv_work_t *work, int unused)
{
    (void)unused;
    struct store *store = work->data;
    store->current->finish(store, store->current, store->work_status);
    store->current = NULL;
    if (store->tasks)
        uv_idle_start(&store->starter, start_task);
    else if (store->stopping)
        uv_close((uv_handle_t *)&store->starter, NULL);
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
    if (!store->current)
        uv_idle_start(&store->starter, start_task);
}
