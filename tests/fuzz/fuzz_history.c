/* The input is a history: a byte whose lowest bit picks format 1 or 2, and then rows. Each blob is
 * given a good checksum, so this reaches what otherwise only a faulty daemon could have stored. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/model/jobs/joining/lifecycle.h"
#include "daemon/model/jobs/recording/watermark.h"
#include "daemon/store/load.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/routes.h"

/* When the fixtures were written, near enough. */
#define NOW_MS INT64_C(4952461900000)

/* seeds.py writes the same layout. The blob follows. */
struct __attribute__((packed)) row {
    uint8_t statement, job;
    int8_t number, id;
    uint16_t size;
};

/* Each has the five values of a row: job, number, id, blob, and the row's own place. */
static const char *const statements[] = {
    ("REPLACE INTO jobs SELECT ?1, 1000, 'user', 'host', 'job', NULL, ?2, 0, nullif(?2, 0), ?3, 0,"
     " NULL WHERE ?5 AND ?1"),
    "REPLACE INTO saves SELECT ?1, ?2, ?4 WHERE ?5 AND ?4 NOTNULL",
    "REPLACE INTO log SELECT ?5, ?4 WHERE ?4 NOTNULL",
    "REPLACE INTO chunks SELECT ?1, ?2, ?3, ?5, ?4, NULL WHERE ?4 NOTNULL",
    "UPDATE chunks SET data = ?4 WHERE ?5 AND job = ?1 AND process = ?2 AND id = ?3",
    "REPLACE INTO state SELECT 1, '', 0, 0, ?5, 256, ?2, 0, 0, 0, ?4",
};

/* No save need list it. */
static void read_shelf(struct reader in)
{
    struct reader head = in;
    struct tier_extent extent = tier_read_extent(&head);
    if (!timeline_holds(extent.first) || extent.count == 0 || extent.count > 1 << 16)
        return;
    struct shelf shelf = {.start_ms = extent.first * SERIES_COARSE_BIN_MS,
                          .end_ms = (extent.first + (int64_t)extent.count) * SERIES_COARSE_BIN_MS};
    struct shelves shelves = {&shelf, 1};
    struct bin bins[8] = {0};
    if (shelf_supply(&shelf, SERIES_COARSE_BIN_MS, in) == 0)
        shelves_read(&shelves, floor_to(shelf.start_ms, 300), 300, 8, bins);
    shelves_unload(&shelves);
}

static void fill(struct database *database, struct reader in)
{
    for (int64_t place = 1; reader_more(&in); place++) {
        struct row row = {0};
        reader_copy(&in, &row, sizeof row);
        if (row.size > in.end - in.at)
            return;
        struct bytes blob = {.data = (uint8_t *)in.at, .size = row.size};
        in.at += row.size;
        size_t statement = row.statement % (sizeof statements / sizeof *statements + 1);
        if (statement == sizeof statements / sizeof *statements) {
            read_shelf(reader_of(blob.data, blob.size));
            continue;
        }
        struct value value = blob_value(&blob);
        value.is_compressed = database->version == 2 && (statement == 1 || statement == 2);
        database_run(database, statements[statement],
                     VALUES(integer_value(row.job), integer_value(row.number),
                            integer_value(row.id), value, integer_value(place)));
        REQUIRE(!database->error[0]);
    }
}

/* As the store does for a route that has asked. */
static void supply_rows(struct database *database, struct job *job)
{
    sqlite3_stmt *row = database_select(
        database, "SELECT process, id, data FROM chunks WHERE job = ? AND data NOTNULL",
        VALUES(integer_value((int64_t)job->info.id)));
    while (database_next(database, row)) {
        struct events *events = job_find_table(job, sqlite3_column_int64(row, 0));
        struct reader blob = database_blob(database, row, 2);
        struct bytes rows = {0};
        bytes_append(&rows, blob.at, (size_t)(blob.end - blob.at));
        uint64_t id = (uint64_t)sqlite3_column_int64(row, 1);
        for (size_t i = 0; events && i < events->chunk_count && rows.size > 0; i++)
            events_supply(events, id, events->chunks[i]->first, &rows);
        bytes_free(&rows);
    }
}

static void serve(struct database *database, struct job *job)
{
    uint64_t next = 0;
    supply_rows(database, job);
    for (size_t i = 0; i < job_table_count(job); i++) {
        int status = events_list(job_table(job, i),
                                 &(struct event_range){0, UINT64_MAX, NULL, NULL}, 1000000, &next);
        REQUIRE(status >= 0 || status == -EAGAIN);
    }
    fuzz_ask_stored(job, NOW_MS);
    struct bytes save = {0};
    job_save(job, SAVE_FINAL, &save);
    bytes_free(&save);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct store store;
    struct database *database = &store.database;
    if (!database->sqlite) {
        database_open(database, ":memory:");
        database_accept(database);
    }
    if (size == 0)
        return 0;
    store.model = fuzz_model();
    store.options.timeline = &(struct timeline){0};
    database->version = 1 + data[0] % 2;
    database_begin(database);
    fill(database, reader_of(data + 1, size - 1));
    load_history(&store);
    database->version = 2;
    for (struct job *job = store.model->running; job && !database->error[0]; job = job->next)
        serve(database, job);
    sqlite3_stmt *row = database_select(
        database, "SELECT " JOB_COLUMNS " FROM jobs WHERE end_ms NOTNULL", NO_VALUES);
    for (struct job *job; database_next(database, row) && (job = load_ended_job(&store, row));) {
        serve(database, job);
        job_destroy(job);
    }
    sqlite3_reset(row);
    REQUIRE(!database->error[0] || database->unfit);
    database->error[0] = '\0';
    database_run(database, "ROLLBACK", NO_VALUES);
    model_destroy(store.model);
    return 0;
}
