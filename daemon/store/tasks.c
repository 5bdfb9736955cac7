/* Runs the store's tasks one after another on libuv's pool. */
#include <utlist.h>

#include "daemon/store/internal.h"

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
    if (store->tasks)
        uv_idle_start(&store->starter, start_task);
    else if (store->stopping)
        uv_close((uv_handle_t *)&store->starter, NULL);
    else if (!uv_is_active((uv_handle_t *)&store->timer))
        store->options.rested(store->options.context);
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

void tasks_init(struct store *store)
{
    uv_idle_init(store->loop, &store->starter);
    store->work.data = store->starter.data = store;
}

void store_enqueue(struct store *store, struct task *task)
{
    DL_APPEND(store->tasks, task);
    store_wake(store, false); /* to let go of what the task leaves in memory */
    if (!store->current)
        uv_idle_start(&store->starter, start_task);
}
