#include "daemon/store/load.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/alloc.h"
#include "common/text.h"
#include "daemon/model/format/format1.h"
#include "daemon/model/jobs/lifecycle.h"

static char *column_text(sqlite3_stmt *row, int column)
{
    const char *text = (const char *)sqlite3_column_text(row, column);
    return text_clean(text, (size_t)sqlite3_column_bytes(row, column));
}

void read_job_info(sqlite3_stmt *row, struct job_info *info)
{
    *info = (struct job_info){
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

static int damaged(struct database *database, const struct job *job)
{
    return database_fail(database,
                         "it is damaged: the records of job %" PRIu64 " do not fit together",
                         job->info.id);
}

/* Adds the record's size to *bytes. */
static int restore(struct database *database, struct reader in, struct job *job, size_t *bytes)
{
    *bytes += (size_t)(in.end - in.at);
    int status = database->version == 1 ? format1_load(job, in) : job_load(job, in);
    return status == 0 ? 0 : damaged(database, job);
}

static int read_save(void *context, struct database *database, sqlite3_stmt *row)
{
    struct stored *stored = stored_of(context);
    stored->first_log = sqlite3_column_int64(row, 0);
    struct reader in;
    return database_blob(database, row, 1, &in) == 0
               ? restore(database, in, context, &stored->save_bytes)
               : -EIO;
}

static int load_save(struct database *database, struct job *job)
{
    stored_of(job)->listed = job->info.life;
    int status = database_query(database, GET_SAVE, VALUES(integer_value((int64_t)job->info.id)),
                                read_save, job);
    return status == 0 && job->info.id != 0 && job->process_count == 0 ? damaged(database, job)
                                                                       : status;
}

static int read_chunk(void *context, struct database *database, sqlite3_stmt *row)
{
    struct job *job = context;
    struct reader digest;
    size_t place = job_find_process(job, (uint64_t)sqlite3_column_int64(row, 0));
    if (database_blob(database, row, 3, &digest) != 0)
        return -EIO;
    if (place == job->process_count ||
        events_adopt(&job->processes[place]->events, (uint64_t)sqlite3_column_int64(row, 1),
                     sqlite3_column_int(row, 2), digest) != 0)
        return damaged(database, job);
    return 0;
}

static int load_chunks(struct database *database, struct job *job)
{
    return database_query(database, LIST_CHUNKS, VALUES(integer_value((int64_t)job->info.id)),
                          read_chunk, job);
}

int load_ended_job(struct database *database, struct model *model, sqlite3_stmt *row,
                   struct job **out)
{
    struct job *job = job_create(model);
    read_job_info(row, &job->info);
    stored_of(job)->from_disk = true;
    int status = load_save(database, job);
    if (status == 0)
        status = job->info.life.state == STATE_RUNNING ? damaged(database, job)
                                                       : load_chunks(database, job);
    if (status == 0)
        *out = job;
    else
        job_destroy(job);
    return status;
}

/* In order of id, with the sum of all first. */
struct recovery {
    struct store *store;
    struct job **jobs;
    size_t count;
};

static int read_state(void *context, struct database *database, sqlite3_stmt *row)
{
    (void)database;
    struct store *store = context;
    struct timeline *timeline = store->options.timeline;
    snprintf(timeline->boot_id, sizeof timeline->boot_id, "%s", sqlite3_column_text(row, 0));
    timeline->offset_ms = sqlite3_column_int64(row, 1);
    timeline->suspended_ms = sqlite3_column_int64(row, 2);
    timeline->latest_ms = sqlite3_column_int64(row, 3);
    store->model->next_job_id = (uint64_t)sqlite3_column_int64(row, 4);
    store->next_log = sqlite3_column_int64(row, 5);
    return 0;
}

static int recover(struct recovery *recovery, struct job *job)
{
    recovery->jobs = alloc_grow(recovery->jobs, recovery->count, sizeof(struct job *));
    recovery->jobs[recovery->count++] = job;
    return load_save(&recovery->store->database, job);
}

static int read_running(void *context, struct database *database, sqlite3_stmt *row)
{
    (void)database;
    struct recovery *recovery = context;
    struct job *job = job_create(recovery->store->model);
    read_job_info(row, &job->info);
    return recover(recovery, job);
}

static int compare_id(const void *key, const void *element)
{
    uint64_t wanted = *(const uint64_t *)key;
    uint64_t id = (*(struct job *const *)element)->info.id;
    return (wanted > id) - (wanted < id);
}

/* Entries of jobs that have ended, or been saved whole since, only wait to be trimmed. */
static int read_log(void *context, struct database *database, sqlite3_stmt *row)
{
    struct recovery *recovery = context;
    struct reader in;
    int status = database_blob(database, row, 0, &in);
    while (status == 0 && reader_more(&in)) {
        int64_t number = (int64_t)reader_get(&in);
        uint64_t id = reader_get(&in);
        struct reader changes = reader_blob(&in);
        if (in.failed)
            return database_fail(database, "it is damaged: its log is cut short");
        struct job **job =
            bsearch(&id, recovery->jobs, recovery->count, sizeof(struct job *), compare_id);
        if (job && number >= stored_of(*job)->first_log)
            status = restore(database, changes, *job, &stored_of(*job)->log_bytes);
    }
    return status;
}

/* The state is written with every commit, and the sum of all jobs with the first. */
static int load_state(struct store *store)
{
    int status = database_query(&store->database, GET_STATE, NO_VALUES, read_state, store);
    if (status == 0 && !store->options.timeline->latest_ms &&
        stored_of(store->model->all)->save_bytes > 0)
        return database_fail(&store->database, "it is damaged: its state table is empty");
    return status;
}

int load_running_jobs(struct store *store)
{
    struct database *database = &store->database;
    struct model *model = store->model;
    struct recovery recovery = {.store = store};
    bool good =
        recover(&recovery, model->all) == 0 && load_state(store) == 0 &&
        database_query(database, LIST_RUNNING_JOBS, NO_VALUES, read_running, &recovery) == 0 &&
        database_query(database, READ_LOG, NO_VALUES, read_log, &recovery) == 0;
    for (size_t i = 1; i < recovery.count; i++) {
        good = good && load_chunks(database, recovery.jobs[i]) == 0;
        if (good)
            model_adopt(model, recovery.jobs[i]);
        else
            job_destroy(recovery.jobs[i]);
    }
    for (size_t source = 0; source < SOURCE_COUNT; source++)
        if (model->all->busy[source])
            model->auto_used_ms[source] = series_end_ms(model->all->busy[source]);
    free(recovery.jobs);
    return good ? 0 : -EIO;
}
