#include "daemon/store/retention.h"

#include "common/intern.h"

enum {
    RETENTION_MS = 60000,
    JOBS_PER_TURN = 100, /* so that commits and queries get theirs in between */
};

#define MS_PER_DAY INT64_C(86400000)

struct retention {
    struct task task;
    int64_t expired_before_ms;
    struct intern spared; /* the ids of jobs in memory: they are being read, or can be joined */
    size_t removed, benchmarks_removed;
};

static int64_t most_bytes(const struct store *store)
{
    return (int64_t)(store->model->limits.disk_mb << 20U);
}

static bool prepare_retention(struct store *store, void *task)
{
    struct retention *retention = task;
    retention->expired_before_ms =
        timeline_now_ms(store->model) - (int64_t)store->options.retain_days * MS_PER_DAY;
    struct job *const lists[] = {store->model->running, store->model->ended};
    for (size_t i = 0; i < 2; i++)
        for (const struct job *job = lists[i]; job; job = job->next)
            intern_add(&retention->spared, &job->info.id, sizeof job->info.id);
    return true;
}

/* The id of the next job to remove, or 0. */
static int64_t find_victim(struct store *store, const struct retention *retention)
{
    bool is_over = database_measure_bytes(&store->database) > most_bytes(store);
    sqlite3_stmt *row = database_select(
        &store->database, "SELECT id, end_ms FROM jobs WHERE end_ms IS NOT NULL ORDER BY end_ms",
        NO_VALUES);
    while (database_next(&store->database, row)) {
        int64_t id = sqlite3_column_int64(row, 0);
        bool is_expired = sqlite3_column_int64(row, 1) < retention->expired_before_ms;
        if (intern_find(&retention->spared, &id, sizeof id) == INTERN_NONE) {
            sqlite3_reset(row);
            return is_over || is_expired ? id : 0;
        }
    }
    return 0;
}

static void run_retention(struct store *store, void *task)
{
    struct retention *retention = task;
    struct database *database = &store->database;
    struct values before = VALUES(integer_value(retention->expired_before_ms));
    /* Looking first spares a write in the usual case. */
    retention->benchmarks_removed = (size_t)database_run(
        database, "SELECT count(*) FROM benchmarks WHERE stored_ms < ?", before);
    if (retention->benchmarks_removed == 0 && find_victim(store, retention) == 0)
        return;
    database_begin(database);
    database_run(database, "DELETE FROM benchmarks WHERE stored_ms < ?", before);
    for (int64_t id; retention->removed < JOBS_PER_TURN && (id = find_victim(store, retention));) {
        database_run(database, "DELETE FROM jobs WHERE id = ?", VALUES(integer_value(id)));
        retention->removed++;
    }
    database_run(database, "PRAGMA incremental_vacuum", NO_VALUES);
    database_commit(database);
    /* The jobs are gone even if this fails, and a later checkpoint shrinks the file. */
    sqlite3_wal_checkpoint_v2(database->sqlite, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
}

static void finish_retention(struct store *store, void *task, int status)
{
    struct retention *retention = task;
    intern_free(&retention->spared);
    store->retention_queued = false;
    store->retained_ms = uv_now(store->loop);
    if (status != 0)
        return;
    store->model->counters.benchmarks_expired += retention->benchmarks_removed;
    store->model->counters.jobs_expired += retention->removed;
    if (retention->removed == JOBS_PER_TURN) {
        store->retained_ms = 0;
        retention_consider(store);
    }
}

void retention_consider(struct store *store)
{
    bool is_over = !store->error[0] && store->used_bytes > most_bytes(store);
    bool is_due =
        store->retained_ms == 0 || uv_now(store->loop) - store->retained_ms >= RETENTION_MS;
    if (store->retention_queued || store->stopping || !(is_over || is_due))
        return;
    struct task task = {prepare_retention, run_retention, finish_retention,
                        .verb = "remove old jobs from"};
    store->retention_queued = true;
    store_enqueue(store, &(struct retention){.task = task}, sizeof(struct retention));
}
