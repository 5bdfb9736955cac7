/* Runs the store's tasks one after another on a thread of its own. A thread keeps hundreds of freed
 * blocks for itself, each of which holds a page, so this one ends when the store comes to rest. */
#include <utlist.h>

#include "daemon/store/internal.h"

static void run_current(struct store *store)
{
    store->worker.status = store->current->run(&store->database, store->current);
    uv_sem_post(&store->worker.done);
    uv_async_send(&store->worker.news);
}

static void work(void *context)
{
    struct store *store = context;
    for (uv_sem_wait(&store->worker.due); store->current; uv_sem_wait(&store->worker.due))
        run_current(store);
}

/* Only while there is no current task. */
static void end_worker(struct worker *worker)
{
    if (!worker->exists)
        return;
    uv_sem_post(&worker->due);
    uv_thread_join(&worker->thread);
    worker->exists = false;
}

static void start_task(uv_idle_t *starter)
{
    struct store *store = starter->data;
    struct worker *worker = &store->worker;
    if (!store->current) {
        store->current = store->tasks;
        DL_DELETE(store->tasks, store->current);
    }
    if (store->current->prepare && !store->current->prepare(store, store->current))
        return;
    uv_idle_stop(starter);
    worker->exists = worker->exists || uv_thread_create(&worker->thread, work, store) == 0;
    if (worker->exists)
        uv_sem_post(&worker->due);
    else
        run_current(store); /* at the user's limit of processes, history still has to be kept */
}

static void close_tasks(struct store *store)
{
    end_worker(&store->worker);
    uv_sem_destroy(&store->worker.due);
    uv_sem_destroy(&store->worker.done);
    uv_close((uv_handle_t *)&store->worker.news, NULL);
    uv_close((uv_handle_t *)&store->starter, NULL);
}

static void finish_task(uv_async_t *news)
{
    struct store *store = news->data;
    uv_sem_wait(&store->worker.done);
    if (store->current->finish)
        store->current->finish(store, store->current, store->worker.status);
    store->current = NULL;
    if (store->tasks) {
        uv_idle_start(&store->starter, start_task);
    } else if (store->stopping) {
        close_tasks(store);
    } else if (!uv_is_active((uv_handle_t *)&store->timer)) {
        end_worker(&store->worker);
        store->options.rested(store->options.context);
    }
}

void tasks_init(struct store *store)
{
    uv_async_init(store->loop, &store->worker.news, finish_task);
    uv_sem_init(&store->worker.due, 0);
    uv_sem_init(&store->worker.done, 0);
    uv_idle_init(store->loop, &store->starter);
    store->worker.news.data = store->starter.data = store;
}

void store_enqueue(struct store *store, struct task *task)
{
    DL_APPEND(store->tasks, task);
    store_wake(store, false); /* to let go of what the task leaves in memory */
    if (!store->current)
        uv_idle_start(&store->starter, start_task);
}
