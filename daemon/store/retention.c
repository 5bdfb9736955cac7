#include "daemon/store/retention.h"

#include <stdlib.h>

#include "common/alloc.h"
#include "daemon/log.h"

enum {
    RETENTION_MS = 60000,
    JOBS_PER_TURN = 100, /* so that commits and queries get theirs in between */
};

#define MS_PER_DAY INT64_C(86400000)

struct retention {
    struct task task;
    int64_t expired_before_ms, most_bytes;
    /* Jobs in memory are being read, or can still be joined. Sorted. */
    uint64_t *spared;
    size_t spared_count;

    int64_t oldest, oldest_end_ms;
    int64_t used_bytes;
    size_t removed, benchmarks_removed;
};

static int64_t most_bytes(const struct store *store)
{
    return (int64_t)(store->model->limits.disk_mb << 20U);
}

static int compare_ids(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static bool prepare_retention(struct store *store, struct task *task)
{
    struct retention *retention = (struct retention *)task;
    retention->expired_before_ms =
        timeline_now_ms(store->model) - (int64_t)store->options.retain_days * MS_PER_DAY;
    retention->most_bytes = most_bytes(store);
    retention->spared = alloc_grow(NULL, 0, sizeof(uint64_t));
    struct job *const lists[] = {store->model->running, store->model->ended};
    for (size_t i = 0; i < 2; i++) {
        for (const struct job *job = lists[i]; job; job = job->next) {
            retention->spared =
                alloc_grow(retention->spared, retention->spared_count, sizeof(uint64_t));
            retention->spared[retention->spared_count++] = job->info.id;
        }
    }
    qsort(retention->spared, retention->spared_count, sizeof(uint64_t), compare_ids);
    return true;
}

static int take_oldest(void *context, struct database *database, sqlite3_stmt *row)
{
    (void)database;
    struct retention *retention = context;
    uint64_t id = (uint64_t)sqlite3_column_int64(row, 0);
    if (bsearch(&id, retention->spared, retention->spared_count, sizeof id, compare_ids))
        return 0;
    retention->oldest = (int64_t)id;
    retention->oldest_end_ms = sqlite3_column_int64(row, 1);
    return 1;
}

/* Returns 1 if there is a job to remove, 0 if not, or -EIO. */
static int find_victim(struct database *database, struct retention *retention)
{
    int status = database_integer(database, GET_USED_BYTES, NO_VALUES, &retention->used_bytes);
    if (status == 0)
        status = database_query(database, FIND_OLDEST_ENDED, NO_VALUES, take_oldest, retention);
    if (status <= 0)
        return status;
    return retention->oldest_end_ms < retention->expired_before_ms ||
           retention->used_bytes > retention->most_bytes;
}

static int remove_victims(struct database *database, void *context)
{
    struct retention *retention = context;
    int status = 1;
    while (status > 0 && retention->removed < JOBS_PER_TURN) {
        status = database_query(database, DELETE_JOB, VALUES(integer_value(retention->oldest)),
                                NULL, NULL);
        retention->removed++;
        status = status < 0 ? status : find_victim(database, retention);
    }
    return status < 0 ? status
                      : database_query(database, RELEASE_FREE_PAGES, NO_VALUES, NULL, NULL);
}

static int expire_benchmarks(struct database *database, int64_t before_ms, size_t *removed)
{
    /* Looking first spares a write in the usual case. */
    struct values before = VALUES(integer_value(before_ms));
    int64_t count = 0;
    int status = database_integer(database, COUNT_OLD_BENCHMARKS, before, &count);
    if (status != 0 || count == 0)
        return status;
    status = database_query(database, DELETE_OLD_BENCHMARKS, before, NULL, NULL);
    if (status != 0)
        return status;
    *removed = (size_t)count;
    return database_query(database, RELEASE_FREE_PAGES, NO_VALUES, NULL, NULL);
}

static int run_retention(struct database *database, struct task *task)
{
    struct retention *retention = (struct retention *)task;
    int status =
        expire_benchmarks(database, retention->expired_before_ms, &retention->benchmarks_removed);
    if (status == 0)
        status = find_victim(database, retention);
    if (status <= 0)
        return status;
    status = database_transact(database, remove_victims, task);
    /* The jobs are gone even if this fails, and a later checkpoint shrinks the file. */
    if (status == 0)
        database_query(database, SHRINK_FILES, NO_VALUES, NULL, NULL);
    return status;
}

static void finish_retention(struct store *store, struct task *task, int status)
{
    struct retention *retention = (struct retention *)task;
    store->retention_queued = false;
    store->retained_ms = uv_now(store->loop);
    store->model->counters.benchmarks_expired += retention->benchmarks_removed;
    if (status != 0) {
        store->model->counters.store_errors++;
        log_line(LOG_ERR, "cannot remove old jobs from %s: %s", store->path, store->database.error);
    } else {
        store->model->counters.jobs_expired += retention->removed;
        store->used_bytes = store->measured_bytes = retention->used_bytes;
    }
    if (status == 0 && retention->removed == JOBS_PER_TURN) {
        store->retained_ms = 0;
        retention_consider(store);
    }
    free(retention->spared);
    free(retention);
}

void retention_consider(struct store *store)
{
    bool is_over = !store->error[0] && store->used_bytes > most_bytes(store);
    bool is_due =
        store->retained_ms == 0 || uv_now(store->loop) - store->retained_ms >= RETENTION_MS;
    if (store->retention_queued || store->stopping || !(is_over || is_due))
        return;
    struct retention *retention = alloc_zeroed(1, sizeof *retention);
    retention->task = (struct task){
        .prepare = prepare_retention, .run = run_retention, .finish = finish_retention};
    store->retention_queued = true;
    store_enqueue(store, &retention->task);
}
