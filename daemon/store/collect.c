#include "daemon/store/collect.h"

#include <stdlib.h>

#include "daemon/model/jobs/joining/by_identity.h"
#include "daemon/model/jobs/recording/watermark.h"
#include "daemon/store/shelving.h"

enum {
    LOG_LEAST_BYTES = 64 << 10,
    /* The log is trimmed from its start, so no job may hold on to an entry for longer. */
    LOG_MAX_AGE_MS = 600000,
    /* Jobs that start together fall due together, so a commit has a budget for their whole saves:
     * this, or half of what the log last grew by, which keeps up with any load. */
    WHOLE_LEAST_BUDGET_BYTES = 256 << 10,
    /* An id can be shown before it is stored, so after a crash ids resume this far ahead. */
    JOB_ID_RESERVE = 10000,
    LOG_ROW_BYTES = 1 << 20,
    TURN_NS = 500000,
};

/* A full commit first makes the round of the running jobs, over as many turns of the loop as that
 * takes. Every commit ends with one step that takes whatever must be stored together. */
struct collector {
    struct store *store;
    int64_t now_ms;
    struct job **round; /* no job leaves memory while a task is under way */
    size_t round_count, next_job, next_process;
    int64_t first_log;                /* of this commit */
    size_t logged_bytes, whole_bytes; /* the second counts saves that replace a log */
    struct bytes entries;             /* of the log, for its next row */
};

static void collect_chunks(struct bytes *batch, const struct job *owner, size_t table)
{
    struct events *events = job_table(owner, table);
    struct value job = integer_value((int64_t)owner->info.id);
    struct value index = integer_value(job_table_key(owner, table));
    for (struct reader ids = reader_of(events->removed.data, events->removed.size);
         reader_more(&ids);) {
        struct value id = integer_value((int64_t)reader_get(&ids));
        database_defer(batch, "DELETE FROM chunks WHERE job = ? AND process = ? AND id = ?",
                       VALUES(job, index, id));
    }
    bytes_free(&events->removed);
    size_t first =
        events->unsaved ? events_search(events, events->unsaved_from) : events->chunk_count;
    for (size_t i = first; i < events->chunk_count; i++) {
        struct chunk *chunk = events->chunks[i];
        if (!chunk->saved)
            database_defer(batch, "REPLACE INTO chunks VALUES (?, ?, ?, ?, ?, ?)",
                           VALUES(job, index, integer_value((int64_t)chunk->id),
                                  integer_value((int64_t)(chunk->first ^ BIT(63))),
                                  blob_value(&chunk->digest), blob_value(&chunk->rows)));
        chunk->saved = true;
    }
    events->unsaved = false;
}

static void collect_events(struct bytes *batch, struct job *job, enum save_scope scope)
{
    struct reader removed = reader_of(job->removed_processes.data, job->removed_processes.size);
    while (reader_more(&removed)) {
        struct value index = integer_value((int64_t)reader_get(&removed));
        database_defer(batch, "DELETE FROM chunks WHERE job = ?1 AND process IN (?2, ~?2)",
                       VALUES(integer_value((int64_t)job->info.id), index));
    }
    for (size_t i = 0; i < job_table_count(job); i++) {
        job_give_way(job);
        const struct process *process = job_table_owner(job, i);
        if (scope == SAVE_CHANGES && !process->changed)
            continue;
        if (process->life.state != STATE_RUNNING)
            events_settle(job_table(job, i));
        collect_chunks(batch, job, i);
    }
}

static void collect_listing(struct bytes *batch, struct job *job)
{
    const struct job_info *info = &job->info;
    const struct life *life = &info->life;
    struct life *listed = &stored_of(job)->listed;
    if (info->id == 0 || (life->state == STATE_RUNNING && listed->state == STATE_RUNNING &&
                          listed->start_ms == life->start_ms))
        return;
    database_defer(batch,
                   "INSERT INTO jobs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL)"
                   " ON CONFLICT (id) DO UPDATE"
                   " SET state = ?7, start_ms = ?8, end_ms = ?9, exit_code = ?10, signal = ?11,"
                   " bytes = NULL",
                   VALUES(integer_value((int64_t)info->id), integer_value(info->uid),
                          text_value(info->user), text_value(info->host), text_value(info->name),
                          text_value(info->key), integer_value(life->state),
                          integer_value(life->start_ms),
                          optional_value(life->state != STATE_RUNNING, life->end_ms),
                          integer_value(life->exit_code), integer_value(life->signal)));
    *listed = *life;
}

static void end_log_row(struct collector *collector)
{
    struct store *store = collector->store;
    if (collector->entries.size > 0)
        database_defer(
            &store->batch, "REPLACE INTO log VALUES (?, ?)",
            VALUES(integer_value(store->next_log - 1), compressed_value(&collector->entries)));
    collector->entries = (struct bytes){0};
}

/* The sum that is served is ahead of the stored jobs, and would count twice what they send again
 * after a crash. So another is stored, to which a job adds its bins as it is saved. Only the last
 * commit leaves no job behind, and can store the served one with its 1 ms bins. */
static void encode(struct store *store, struct job *job, enum save_scope scope, struct bytes *out)
{
    struct job *served = store->model->all;
    for (size_t source = 0; source <= SOURCE_AUTO; source++) {
        served->changed |= job->unsaved_busy[source] != NULL;
        series_move_coarse(&job->unsaved_busy[source], &store->sum->busy[source]);
    }
    if (job == served && !store->stopping) {
        job = store->sum;
        job->info.life = served->info.life;
        job->ready_ms = served->ready_ms;
        job->late_ns = served->late_ns;
        served->changed = false;
    }
    job_save_paced(job, scope, job_pace(job), out);
}

static void save_whole(struct collector *collector, struct job *job, enum save_scope scope)
{
    struct store *store = collector->store;
    struct stored *stored = stored_of(job);
    struct bytes save = {0};
    if (scope == SAVE_WHOLE && job != store->model->all)
        shelving_collect(store, job);
    encode(store, job, scope, &save);
    database_defer(&store->batch, "REPLACE INTO saves VALUES (?, ?, ?)",
                   VALUES(integer_value((int64_t)job->info.id), integer_value(store->next_log),
                          compressed_value(&save)));
    stored->save_bytes = save.size;
    collector->whole_bytes += stored->log_bytes > 0 && scope == SAVE_WHOLE ? save.size : 0;
    stored->log_bytes = 0;
}

static void save_changes(struct collector *collector, struct job *job)
{
    struct store *store = collector->store;
    struct stored *stored = stored_of(job);
    struct bytes *entries = &collector->entries;
    if (stored->log_bytes == 0) {
        stored->first_log = store->next_log;
        stored->first_log_ms = collector->now_ms;
    }
    bytes_put(entries, (uint64_t)store->next_log++);
    bytes_put(entries, job->info.id);
    size_t start = bytes_begin_blob(entries);
    encode(store, job, SAVE_CHANGES, entries);
    stored->log_bytes += entries->size - start;
    collector->logged_bytes += entries->size - start;
    job_give_way(job);
    bytes_end_blob(entries, start);
    if (entries->size >= LOG_ROW_BYTES)
        end_log_row(collector);
}

static void save(struct collector *collector, struct job *job, enum save_scope scope)
{
    struct store *store = collector->store;
    collect_listing(&store->batch, job);
    collect_events(&store->batch, job, scope);
    if (scope == SAVE_CHANGES)
        save_changes(collector, job);
    else
        save_whole(collector, job, scope);
    stored_of(job)->used_ms = uv_now(store->loop);
    stored_of(job)->commit = store->commits + 1;
    job_give_way(job);
}

static bool is_over_budget(const struct collector *collector)
{
    return collector->whole_bytes > WHOLE_LEAST_BUDGET_BYTES &&
           collector->whole_bytes > collector->store->logged_bytes / 2;
}

/* While jobs wait for the budget, none gets a second turn, or the last would never have a first. */
static void ration_whole_saves(const struct collector *collector)
{
    struct store *store = collector->store;
    if (!is_over_budget(collector))
        store->backlog_since_log = 0;
    else if (store->backlog_since_log == 0)
        store->backlog_since_log = collector->first_log;
    store->logged_bytes = collector->logged_bytes;
}

static bool log_is_due(const struct collector *collector, const struct stored *stored)
{
    const struct store *store = collector->store;
    bool had_turn = store->backlog_since_log > 0 && stored->first_log >= store->backlog_since_log;
    if (!store->is_full || stored->log_bytes == 0 || had_turn || is_over_budget(collector))
        return false;
    return stored->log_bytes > LOG_LEAST_BYTES + 2 * stored->save_bytes ||
           collector->now_ms - stored->first_log_ms > LOG_MAX_AGE_MS;
}

static enum save_scope scope_of(const struct collector *collector, struct job *job)
{
    const struct stored *stored = stored_of(job);
    return stored->save_bytes == 0 || log_is_due(collector, stored) ? SAVE_WHOLE : SAVE_CHANGES;
}

static enum refresh_depth depth_for(enum save_scope scope)
{
    return scope == SAVE_CHANGES ? REFRESH_TOTALS : REFRESH_HISTOGRAMS;
}

/* `is_fresh`: the round has just read its regions. */
static void collect_running(struct collector *collector, struct job *job, bool is_fresh)
{
    enum save_scope scope = scope_of(collector, job);
    if (job != collector->store->model->all) /* whose watermark takes a walk over all jobs */
        job_refresh(job, is_fresh ? REFRESH_BINS : depth_for(scope));
    if (scope != SAVE_CHANGES || job->changed)
        save(collector, job, scope);
    job->urgent = false; /* also after a flush that found nothing to save */
}

static void collect_state(struct store *store, int64_t now_ms)
{
    const struct timeline *timeline = store->options.timeline;
    const struct view *unguarded = &store->model->unguarded;
    int64_t next_job = (int64_t)store->model->next_job_id + (store->stopping ? 0 : JOB_ID_RESERVE);
    struct bytes jumps = {0};
    fields_save(&timeline->jumps, jumps_fields, &jumps);
    database_defer(&store->batch, "REPLACE INTO state VALUES (1, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                   VALUES(text_value(timeline->boot_id), integer_value(timeline->offset_ms),
                          integer_value(timeline->suspended_ms), integer_value(now_ms),
                          integer_value(next_job), integer_value(store->next_log),
                          integer_value((int64_t)unguarded->first_job),
                          integer_value((int64_t)unguarded->first_benchmark),
                          integer_value(unguarded->first_ms), blob_value(&jumps)));
    bytes_free(&jumps);
}

static struct collector *collector_create(struct store *store)
{
    struct collector *collector = alloc_zeroed(1, sizeof *collector);
    collector->store = store;
    collector->now_ms = timeline_now_ms(store->model);
    collector->first_log = store->next_log;
    for (struct job *job = store->model->running; store->is_full && job; job = job->next) {
        collector->round =
            alloc_grow(collector->round, collector->round_count, sizeof(struct job *));
        collector->round[collector->round_count++] = job;
    }
    return collector;
}

/* Reads one process's regions, or having done so for a whole job, saves that. */
static void continue_round(struct collector *collector)
{
    struct job *job = collector->round[collector->next_job];
    if (job->running > 0 && collector->next_process < job->process_count) {
        process_refresh(job->processes[collector->next_process++],
                        depth_for(scope_of(collector, job)));
        return;
    }
    if (job->running > 0)
        collect_running(collector, job, true);
    collector->next_job++;
    collector->next_process = 0;
}

static void collect_last(struct collector *collector, struct job *job)
{
    const struct store *store = collector->store;
    if (store->stopping) {
        job_advance(job);
        save(collector, job, SAVE_FINAL);
    } else {
        collect_running(collector, job, store->is_full && stored_of(job)->save_bytes > 0);
    }
}

/* Every job that has just ended is among them. */
static void collect_urgent(struct collector *collector)
{
    struct model *model = collector->store->model;
    struct bytes ids = model->urgent_ids;
    model->urgent_ids = (struct bytes){0};
    for (struct reader in = reader_of(ids.data, ids.size); reader_more(&in);) {
        struct job *job = job_by_id(model, reader_get(&in));
        if (!job || !job->urgent)
            continue;
        if (job->running > 0)
            collect_last(collector, job);
        else if (job->changed)
            save(collector, job, SAVE_FINAL);
        job->urgent = false;
    }
    bytes_free(&ids);
}

static int64_t log_needed_by(struct job *job)
{
    const struct stored *stored = stored_of(job);
    return stored->log_bytes > 0 ? stored->first_log : INT64_MAX;
}

static int64_t oldest_needed_log(const struct store *store)
{
    int64_t oldest = min_i64(store->next_log, log_needed_by(store->model->all));
    for (struct job *job = store->model->running; job; job = job->next)
        oldest = min_i64(oldest, log_needed_by(job));
    return oldest;
}

static void finish(struct collector *collector)
{
    struct store *store = collector->store;
    bool is_full = store->is_full || store->stopping;
    for (struct job *job = store->model->running; store->stopping && job; job = job->next)
        collect_last(collector, job);
    for (struct job *job = store->model->ended; is_full && job; job = job->next)
        if (job->changed)
            save(collector, job, SAVE_FINAL);
    collect_urgent(collector);
    collect_last(collector, store->model->all);
    end_log_row(collector);
    if (store->batch.size == 0)
        return;

    /* That takes a walk over all running jobs, which a commit for one is spared. */
    int64_t oldest_log = is_full ? oldest_needed_log(store) : store->trimmed_log;
    if (oldest_log > store->trimmed_log)
        database_defer(&store->batch, "DELETE FROM log WHERE id < ?",
                       VALUES(integer_value(oldest_log)));
    store->trimmed_log = oldest_log;
    collect_state(store, timeline_now_ms(store->model));
}

bool collect_changes(struct store *store)
{
    uint64_t deadline_ns = uv_hrtime() + TURN_NS;
    if (!store->collector)
        store->collector = collector_create(store);
    struct collector *collector = store->collector;
    while (!store->stopping && collector->next_job < collector->round_count) {
        if (uv_hrtime() > deadline_ns)
            return false;
        continue_round(collector);
    }
    finish(collector);
    if (store->is_full)
        ration_whole_saves(collector);
    free(collector->round);
    free(collector);
    store->collector = NULL;
    return true;
}
