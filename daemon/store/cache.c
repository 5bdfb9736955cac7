#include "daemon/store/cache.h"

#include <errno.h>
#include <stdlib.h>
#include <utlist.h>

#include "daemon/log.h"
#include "daemon/model/events/bundles.h"
#include "daemon/model/findings/scrape.h"
#include "daemon/model/jobs/joining/lifecycle.h"
#include "daemon/model/jobs/recording/record.h"
#include "daemon/store/shelving.h"

enum {
    /* Long enough for the next page of a reply, or a dashboard's next poll. */
    LINGER_MS = 2000,
    /* Ended jobs that wait for a failing disk. */
    UNSTORED_MAX_JOBS = 4096,
    /* And those that wait to be joined again. Past this the oldest leave early. */
    JOINABLE_MAX_JOBS = 1024,
};

/* The job goes on changing meanwhile, so a chunk is named, not pointed to. */
struct wish {
    int64_t table;
    uint64_t chunk, first;
    bool is_bundle;
    uint64_t least_chunk, last; /* of a bundle */
    struct bytes rows;          /* or its members */
};

struct fetch {
    struct task task;
    struct job *job;
    store_job_callback *callback;
    void *context;
    struct wish *wishes;
    size_t count;
    struct shelf_wishes shelves;
    bool has_members; /* some bundle has been opened */
};

static bool list_wishes(struct store *store, void *task)
{
    (void)store;
    struct fetch *fetch = task;
    shelving_list(&fetch->shelves, fetch->job);
    for (size_t table = 0; table < job_table_count(fetch->job); table++) {
        const struct events *events = job_table(fetch->job, table);
        if (!events->waiting)
            continue;
        for (size_t i = events_search(events, events->wanted_from);
             i < events->chunk_count && events->chunks[i]->first <= events->wanted_to; i++) {
            struct chunk *chunk = events->chunks[i];
            if (chunk->wanted) {
                fetch->wishes = alloc_grow(fetch->wishes, fetch->count, sizeof *fetch->wishes);
                fetch->wishes[fetch->count++] = (struct wish){job_table_key(fetch->job, table),
                                                              chunk->id,
                                                              chunk->first,
                                                              chunk->members > 0,
                                                              chunk->least_id,
                                                              chunk->last,
                                                              {0}};
            }
            chunk->wanted = false;
        }
    }
    return true;
}

static void read_rows(struct database *database, struct value job, struct wish *wish)
{
    sqlite3_stmt *row = database_select(
        database, "SELECT data FROM chunks WHERE job = ? AND process = ? AND id = ?",
        VALUES(job, integer_value(wish->table), integer_value((int64_t)wish->chunk)));
    while (database_next(database, row)) {
        struct reader rows = database_blob(database, row, 0);
        bytes_append(&wish->rows, rows.at, (size_t)(rows.end - rows.at));
    }
}

static void read_members(struct database *database, struct value job, struct wish *wish)
{
    sqlite3_stmt *row = database_select(
        database,
        "SELECT id, length(data) IS NULL, digest FROM chunks WHERE job = ? AND process = ?"
        " AND id BETWEEN ? AND ? AND place BETWEEN ? AND ? ORDER BY place",
        VALUES(job, integer_value(wish->table), integer_value((int64_t)wish->least_chunk),
               integer_value((int64_t)wish->chunk), integer_value((int64_t)(wish->first ^ BIT(63))),
               integer_value((int64_t)(wish->last ^ BIT(63)))));
    while (database_next(database, row))
        bundle_list_member(&wish->rows, (uint64_t)sqlite3_column_int64(row, 0),
                           sqlite3_column_int(row, 1), database_blob(database, row, 2));
}

static void read_wishes(struct store *store, void *task)
{
    struct fetch *fetch = task;
    struct database *database = &store->database;
    struct value job = integer_value((int64_t)fetch->job->info.id);
    for (size_t i = 0; i < fetch->count; i++) {
        struct wish *wish = &fetch->wishes[i];
        (wish->is_bundle ? read_members : read_rows)(database, job, wish);
        if (wish->rows.size == 0)
            database_fail(database, "it is damaged: some events are missing");
    }
    shelving_read(&fetch->shelves, database, fetch->job->info.id);
}

/* No more events will make the late ones of an ended process due, so they are merged in steps.
 * Returns whether there were any. */
static bool merge_step(struct job *job)
{
    for (size_t i = 0; i < job_table_count(job); i++) {
        struct process *process = job_table_owner(job, i);
        if (process->life.state != STATE_RUNNING && job_table(job, i)->late > 0) {
            events_merge_some(job_table(job, i));
            process_touch(process);
            return true;
        }
    }
    return false;
}

/* Nobody waits for its events, and what was last collected of it has been committed. */
static bool may_unload(const struct store *store, struct job *job)
{
    return stored_of(job)->holds == 0 && stored_of(job)->commit <= store->commits;
}

static void unload_events(const struct store *store, struct job *job)
{
    for (size_t i = 0; i < job_table_count(job) && may_unload(store, job); i++) {
        events_unload(job_table(job, i));
        if (job->running > 0)
            events_bundle(job_table(job, i));
    }
}

/* Returns `status`, or -EIO if what was read does not fit. */
static int supply_wishes(struct store *store, struct fetch *fetch, int status)
{
    bool fits = shelving_supply(&fetch->shelves, fetch->job) == 0;
    for (struct wish *wish = fetch->wishes; wish && wish < fetch->wishes + fetch->count; wish++) {
        struct events *events = job_find_table(fetch->job, wish->table);
        if (events && !wish->is_bundle)
            events_supply(events, wish->chunk, wish->first, &wish->rows);
        else if (events && status == 0)
            fits &= events_supply_members(events, wish->first, &wish->rows) == 0;
        fetch->has_members |= wish->is_bundle && status == 0;
        bytes_free(&wish->rows);
    }
    if (!fits) {
        store->model->counters.store_errors++;
        log_line(LOG_ERR, "cannot read %s: it is damaged: its records do not fit together",
                 store->path);
        return -EIO;
    }
    return status;
}

static void finish_fetch(struct store *store, void *task, int status)
{
    struct fetch *fetch = task;
    struct job *job = fetch->job;
    status = supply_wishes(store, fetch, status);
    for (size_t i = 0; i < job_table_count(job); i++) {
        struct events *events = job_table(job, i);
        if (!events->waiting)
            continue;
        events->waiting = false; /* whoever still lacks something asks again */
        if (status == 0 && events->late > 0 && events_settle(events) == 0)
            process_touch(job_table_owner(job, i));
    }
    bool is_behind = status == 0 && fetch->count > 0 && job->running > 0 && record_thin_events(job);
    if (fetch->callback &&
        fetch->callback(fetch->context, status, status == 0 ? job : NULL) == -EAGAIN && status == 0)
        cache_fetch_events(store, job, fetch->callback, fetch->context);
    if (!fetch->callback && status == 0 && !store->stopping && (is_behind || merge_step(job)))
        cache_fetch_events(store, job, NULL, NULL);
    stored_of(job)->holds--;
    if (fetch->has_members) /* a crowd of jobs may all want them before the next commit */
        unload_events(store, job);
    free(fetch->wishes);
}

void cache_fetch_events(struct store *store, struct job *job, store_job_callback *callback,
                        void *context)
{
    struct task task = {list_wishes, read_wishes, finish_fetch, .verb = "read"};
    struct fetch fetch = {task, job, callback, .context = context};
    stored_of(job)->holds++;
    store_enqueue(store, &fetch, sizeof fetch);
}

void cache_evict_rows(struct store *store)
{
    struct job *job = NULL;
    DL_FOREACH (store->model->running, job)
        unload_events(store, job);
}

static void tidy(struct store *store, struct job *job)
{
    if (stored_of(job)->holds > 0)
        return;
    bool waiting = false, unloads = may_unload(store, job);
    unload_events(store, job);
    if (unloads)
        shelving_unload(job);
    for (size_t i = 0; i < job_table_count(job); i++) {
        struct events *events = job_table(job, i);
        events->in_use = false;
        events->open_turns -= events->open_turns > 0;
        waiting |= events->waiting;
    }
    /* The limit on events needs its fetches all the more while commits fail. */
    if (waiting || (unloads && merge_step(job)))
        cache_fetch_events(store, job, NULL, NULL);
}

static bool may_leave(const struct store *store, struct job *job, bool crowded)
{
    const struct stored *stored = stored_of(job);
    bool joinable = !crowded && !stored->from_disk && !job->is_sealed &&
                    (job->info.key || job->forked) &&
                    timeline_now_ms(store->model) - job->info.life.end_ms <= MODEL_REJOIN_MS;
    return !job->changed && may_unload(store, job) && !joinable &&
           uv_now(store->loop) - stored->used_ms >= LINGER_MS;
}

static void shed_unstored(struct store *store)
{
    struct model *model = store->model;
    struct job *job = NULL;
    struct job *next = NULL;
    size_t count = 0;
    DL_COUNT(model->ended, job, count);
    DL_FOREACH_SAFE (model->ended, job, next) {
        if (count > UNSTORED_MAX_JOBS && stored_of(job)->save_bytes == 0 &&
            stored_of(job)->holds == 0) {
            model_forget(model, job);
            model->counters.jobs_lost++;
            count--;
        }
    }
}

void cache_evict(struct store *store)
{
    struct model *model = store->model;
    struct job *job = NULL;
    struct job *next = NULL;
    if (store->error[0])
        shed_unstored(store);
    DL_FOREACH (model->running, job)
        tidy(store, job);
    size_t left = 0;
    DL_COUNT(model->ended, job, left);
    DL_FOREACH_SAFE (model->ended, job, next) {
        tidy(store, job);
        if (may_leave(store, job, left-- > JOINABLE_MAX_JOBS)) {
            store->newest_left =
                job->info.id > store->newest_left ? job->info.id : store->newest_left;
            if (!stored_of(job)->from_disk) {
                store->retained_ms = 0; /* retention has spared it so far */
                scrape_keep(job, timeline_now_ms(store->model));
            }
            model_forget(model, job);
        }
    }
}
