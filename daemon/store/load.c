#include "daemon/store/load.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/intern.h"
#include "common/text.h"
#include "daemon/log.h"
#include "daemon/model/events/bundles.h"
#include "daemon/model/format/format1.h"
#include "daemon/model/jobs/joining/by_identity.h"
#include "daemon/model/jobs/joining/farewells.h"
#include "daemon/model/jobs/joining/lifecycle.h"

static char *column_text(sqlite3_stmt *row, int column)
{
    const char *text = (const char *)sqlite3_column_text(row, column);
    return text_clean(text, (size_t)sqlite3_column_bytes(row, column));
}

struct job_info load_job_info(sqlite3_stmt *row)
{
    return (struct job_info){
        .id = (uint64_t)sqlite3_column_int64(row, 0),
        .uid = (uint32_t)sqlite3_column_int64(row, 1),
        .user = column_text(row, 2),
        .host = column_text(row, 3),
        .name = column_text(row, 4),
        .key = sqlite3_column_type(row, 5) == SQLITE_NULL ? NULL : column_text(row, 5),
        .life.state =
            (enum state)clamp_i64(sqlite3_column_int(row, 6), STATE_RUNNING, STATE_KILLED),
        .life.start_ms = sqlite3_column_int64(row, 7),
        .life.end_ms = sqlite3_column_int64(row, 8),
        .life.exit_code = sqlite3_column_int(row, 9),
        .life.signal = sqlite3_column_int(row, 10),
    };
}

static void damaged(struct database *database, const struct job *job)
{
    database_fail(database, "it is damaged: the records of job %" PRIu64 " do not fit together",
                  job->info.id);
}

/* Returns the record's size. */
static size_t restore(struct database *database, struct reader in, struct job *job)
{
    if (!database->error[0] && (database->version == 1 ? format1_load : job_load)(job, in) != 0)
        damaged(database, job);
    return (size_t)(in.end - in.at);
}

/* Of a row whose second column has it. */
static size_t restore_save(struct database *database, sqlite3_stmt *row, struct job *job)
{
    struct bytes save = database_decompress(database, row, 1);
    size_t size = restore(database, reader_of(save.data, save.size), job);
    bytes_free(&save);
    return size;
}

static void load_save(struct database *database, struct job *job)
{
    struct stored *stored = stored_of(job);
    stored->listed = job->info.life;
    sqlite3_stmt *row = database_select(database, "SELECT next_log, data FROM saves WHERE job = ?",
                                        VALUES(integer_value((int64_t)job->info.id)));
    while (database_next(database, row)) {
        stored->first_log = sqlite3_column_int64(row, 0);
        stored->save_bytes = restore_save(database, row, job);
    }
    if (job->info.id != 0 && job->process_count == 0)
        damaged(database, job);
}

static struct job *load_job(struct store *store, sqlite3_stmt *row)
{
    struct job *job = job_create(store->model);
    job->info = load_job_info(row);
    load_save(&store->database, job);
    return job;
}

/* The last step for a job. After any failure it destroys the job and returns false. */
static bool load_chunks(struct database *database, struct job *job)
{
    if (!job_is_whole(job))
        damaged(database, job);
    sqlite3_stmt *row = database_select(database,
                                        "SELECT process, id, length(data) IS NULL, digest FROM "
                                        "chunks WHERE job = ? ORDER BY process, place",
                                        VALUES(integer_value((int64_t)job->info.id)));
    while (database_next(database, row)) {
        struct events *events = job_find_table(job, sqlite3_column_int64(row, 0));
        struct reader digest = database_blob(database, row, 3);
        if (database->error[0] || !events ||
            events_adopt(events, (uint64_t)sqlite3_column_int64(row, 1), sqlite3_column_int(row, 2),
                         digest) != 0)
            damaged(database, job);
    }
    for (size_t i = 0; i < job_table_count(job); i++) {
        events_claim_late(job_table(job, i));
        if (job->info.life.state == STATE_RUNNING)
            events_bundle(job_table(job, i));
    }
    if (database->error[0])
        job_destroy(job);
    return !database->error[0];
}

struct job *load_ended_job(struct store *store, sqlite3_stmt *row)
{
    struct job *job = load_job(store, row);
    stored_of(job)->from_disk = true;
    if (job->info.life.state == STATE_RUNNING)
        damaged(&store->database, job);
    return load_chunks(&store->database, job) ? job : NULL;
}

static void load_state(struct store *store)
{
    struct timeline *timeline = store->options.timeline;
    sqlite3_stmt *row = database_select(
        &store->database,
        "SELECT boot_id, offset_ms, suspended_ms, latest_ms, next_job, next_log, jumps FROM state",
        NO_VALUES);
    while (database_next(&store->database, row)) {
        snprintf(timeline->boot_id, sizeof timeline->boot_id, "%s", sqlite3_column_text(row, 0));
        timeline->offset_ms = sqlite3_column_int64(row, 1);
        timeline->suspended_ms = sqlite3_column_int64(row, 2);
        timeline->latest_ms = sqlite3_column_int64(row, 3);
        store->model->next_job_id = (uint64_t)sqlite3_column_int64(row, 4);
        store->next_log = sqlite3_column_int64(row, 5);
        if (sqlite3_column_type(row, 6) == SQLITE_NULL)
            continue; /* format 1 */
        struct reader jumps = database_blob(&store->database, row, 6);
        fields_load(&timeline->jumps, jumps_fields, &jumps);
    }
    /* The state is written with every commit, and the sum of all jobs with the first. */
    if (!timeline->latest_ms && stored_of(store->model->all)->save_bytes > 0)
        database_fail(&store->database, "it is damaged: its state table is empty");
}

/* The sum of all, and then the jobs that were running. */
struct recovery {
    struct intern ids;
    struct job **jobs; /* by the number of their id */
};

static void recover(struct recovery *recovery, struct job *job)
{
    recovery->jobs = alloc_grow(recovery->jobs, recovery->ids.count, sizeof(struct job *));
    recovery->jobs[intern_add(&recovery->ids, &job->info.id, sizeof job->info.id)] = job;
}

/* Entries of jobs that have ended, or been saved whole since, only wait to be trimmed. */
static void apply_log(struct database *database, struct reader in, const struct recovery *recovery)
{
    while (reader_more(&in)) {
        int64_t number = (int64_t)reader_get(&in);
        uint64_t id = reader_get(&in);
        struct reader changes = reader_blob(&in);
        if (in.failed)
            database_fail(database, "it is damaged: its log is cut short");
        uint32_t place = intern_find(&recovery->ids, &id, sizeof id);
        struct job *job = place == INTERN_NONE ? NULL : recovery->jobs[place];
        if (job && number >= stored_of(job)->first_log)
            stored_of(job)->log_bytes += restore(database, changes, job);
    }
}

/* One that was running is in memory, with its log applied. A damaged save gives nothing, and so
 * goes on being refused without holding up the others. */
static void convert(struct store *store, uint64_t id, sqlite3_stmt *row, struct bytes *save)
{
    struct job *job = id ? job_by_id(store->model, id) : store->model->all;
    if (job) {
        job_save(job, SAVE_FINAL, save);
        stored_of(job)->save_bytes = save->size;
        stored_of(job)->log_bytes = 0;
        return;
    }
    job = job_create(store->model);
    restore_save(&store->database, row, job);
    if (!store->database.error[0])
        job_save(job, SAVE_FINAL, save);
    store->database.error[0] = '\0';
    job_destroy(job);
}

static void convert_saves(struct store *store)
{
    struct database *database = &store->database;
    log_line(LOG_NOTICE, "converting %s to format 2", store->path);
    database_run(database, "DELETE FROM log WHERE id < ?", VALUES(integer_value(store->next_log)));
    for (struct value id = integer_value(-1);;) {
        sqlite3_stmt *row = database_select(
            database, "SELECT job, data FROM saves WHERE job > ? ORDER BY job LIMIT 1", VALUES(id));
        if (!database_next(database, row))
            return;
        struct bytes save = {0};
        id.integer = sqlite3_column_int64(row, 0);
        convert(store, (uint64_t)id.integer, row, &save);
        sqlite3_reset(row);
        if (save.size > 0)
            database_run(database, "REPLACE INTO saves VALUES (?, ?, ?)",
                         VALUES(id, integer_value(store->next_log), compressed_value(&save)));
        bytes_free(&save);
    }
}

/* An observer tells of an end within a minute. A damaged job is refused once it is asked for. */
static void recall_last_ends(struct store *store)
{
    enum { LATELY_MS = 60000, MOST_JOBS = 64 };
    struct database *database = &store->database;
    sqlite3_stmt *row =
        database_select(database,
                        "SELECT uid, data FROM jobs JOIN saves ON job = id WHERE end_ms >= ?"
                        " ORDER BY end_ms DESC LIMIT ?",
                        VALUES(integer_value(store->options.timeline->latest_ms - LATELY_MS),
                               integer_value(MOST_JOBS)));
    while (database_next(database, row)) {
        struct job *job = job_create(store->model);
        job->info.uid = (uint32_t)sqlite3_column_int64(row, 0);
        restore_save(database, row, job);
        if (!database->error[0])
            farewells_note(job);
        database->error[0] = '\0';
        job_destroy(job);
    }
    database->error[0] = '\0';
}

void load_history(struct store *store)
{
    struct database *database = &store->database;
    struct model *model = store->model;
    struct recovery recovery = {0};
    load_save(database, model->all);
    recover(&recovery, model->all);
    load_state(store);
    sqlite3_stmt *row = database_select(
        database, "SELECT " JOB_COLUMNS " FROM jobs WHERE end_ms IS NULL ORDER BY id", NO_VALUES);
    while (database_next(database, row))
        recover(&recovery, load_job(store, row));
    row = database_select(database, "SELECT data FROM log ORDER BY id", NO_VALUES);
    while (database_next(database, row)) {
        struct bytes entries = database_decompress(database, row, 0);
        apply_log(database, reader_of(entries.data, entries.size), &recovery);
        bytes_free(&entries);
    }
    for (size_t i = 1; i < recovery.ids.count; i++)
        if (load_chunks(database, recovery.jobs[i])) {
            model_adopt(model, recovery.jobs[i]);
            farewells_note(recovery.jobs[i]);
        }
    if (!database->error[0])
        recall_last_ends(store);
    for (size_t source = 0; source < SOURCE_COUNT; source++)
        if (model->all->busy[source])
            model->auto_used_ms[source] = series_end_ms(model->all->busy[source]);
    free(recovery.jobs);
    intern_free(&recovery.ids);
    if (database->version == 1 && !database->error[0])
        convert_saves(store);
}
