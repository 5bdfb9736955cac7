#include "daemon/store/benchmarks.h"

#include <stdlib.h>

#include "daemon/store/retention.h"

/* A page ends with the result that takes it past this, so that serving it is brief. */
enum { PAGE_BYTES = 1 << 20 };

struct addition {
    struct task task;
    const struct benchmark *benchmark;
    int64_t now_ms;
    benchmark_stored *callback;
    void *context;
    size_t removed;
};

static void insert_and_trim(struct store *store, void *task)
{
    struct addition *addition = task;
    struct database *database = &store->database;
    const struct benchmark *benchmark = addition->benchmark;
    struct reader in = reader_of(benchmark->frames.data, benchmark->frames.size);
    struct benchmark_part head;
    benchmark_read(&(struct benchmark_cursor){0}, &in, &head);
    char *texts[BENCHMARK_TEXTS];
    for (size_t i = 0; i < BENCHMARK_TEXTS; i++)
        texts[i] = benchmark_text(&head, i);
    database_begin(database);
    database_run(database, "INSERT INTO benchmarks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
                 VALUES(integer_value(benchmark->uid), text_value(benchmark->user),
                        text_value(texts[TEXT_SUITE]), text_value(texts[TEXT_HOST]),
                        text_value(texts[TEXT_LABEL]), integer_value(addition->now_ms),
                        integer_value((int64_t)benchmark_weight(benchmark->frames.size)),
                        blob_value(&benchmark->frames)));
    int64_t most_bytes = (int64_t)(store->model->limits.benchmark_mb_per_user << 20U);
    database_run(database,
                 "DELETE FROM benchmarks WHERE id IN (SELECT id FROM (SELECT id, sum(weight) OVER"
                 " (ORDER BY id DESC) AS total FROM benchmarks WHERE uid = ?) WHERE total > ?)",
                 VALUES(integer_value(benchmark->uid), integer_value(most_bytes)));
    addition->removed = (size_t)sqlite3_changes(database->sqlite);
    database_commit(database);
    for (size_t i = 0; i < BENCHMARK_TEXTS; i++)
        free(texts[i]);
}

static void finish_addition(struct store *store, void *task, int status)
{
    struct addition *addition = task;
    if (status == 0)
        store->model->counters.benchmarks_expired += addition->removed;
    addition->callback(addition->context, status == 0 ? NULL : store->database.error);
}

void store_add_benchmark(struct store *store, const struct benchmark *benchmark,
                         benchmark_stored *callback, void *context)
{
    struct task task = {NULL, insert_and_trim, finish_addition,
                        .verb = "write a benchmark result to"};
    struct addition addition = {task,     benchmark, timeline_now_ms(store->model),
                                callback, context,   0};
    store_enqueue(store, &addition, sizeof addition);
}

struct listing {
    struct task task;
    struct benchmark_selector selector;
    store_benchmarks_callback *callback;
    void *context;
    struct benchmark *found;
    size_t count;
    bool more;
};

/* Each filter is optional, but an index serves only the one that a statement names outright. */
#define LIST_RESULTS(indexed)                                                                      \
    "SELECT id, uid, user, data FROM benchmarks WHERE " indexed "id < ?1"                          \
    " AND (uid = ?2 OR id >= ?7) AND (?3 IS NULL OR user = ?3) AND (?4 IS NULL OR suite = ?4)"     \
    " AND (?5 IS NULL OR host = ?5) AND (?6 IS NULL OR label = ?6) ORDER BY id DESC"

static void read_page(struct store *store, void *task)
{
    struct listing *listing = task;
    const struct benchmark_selector *selector = &listing->selector;
    const char *sql = selector->suite ? LIST_RESULTS("suite = ?4 AND ") : LIST_RESULTS("");
    sql = selector->view.first_benchmark == VIEW_NEVER ? LIST_RESULTS("uid = ?2 AND ") : sql;
    sqlite3_stmt *row = database_select(
        &store->database, sql,
        VALUES(integer_value((int64_t)selector->before), integer_value(selector->view.uid),
               text_value(selector->user), text_value(selector->suite), text_value(selector->host),
               text_value(selector->label),
               integer_value((int64_t)selector->view.first_benchmark)));
    for (size_t bytes = 0; database_next(&store->database, row);) {
        listing->more = listing->count == selector->limit || bytes > PAGE_BYTES;
        if (listing->more)
            break;
        struct reader frames = database_blob(&store->database, row, 3);
        const char *user = (const char *)sqlite3_column_text(row, 2);
        struct benchmark benchmark = {.id = (uint64_t)sqlite3_column_int64(row, 0),
                                      .uid = (uint32_t)sqlite3_column_int64(row, 1),
                                      .user = alloc_text(user ? user : "")};
        bytes_append(&benchmark.frames, frames.at, (size_t)(frames.end - frames.at));
        bytes += benchmark.frames.size;
        listing->found = alloc_grow(listing->found, listing->count, sizeof benchmark);
        listing->found[listing->count++] = benchmark;
    }
    sqlite3_reset(row);
}

static void finish_listing(struct store *store, void *task, int status)
{
    (void)store;
    struct listing *listing = task;
    listing->callback(listing->context, status,
                      &(struct benchmark_page){listing->found, listing->count, listing->more});
    for (size_t i = 0; i < listing->count; i++)
        benchmark_free(&listing->found[i]);
    free(listing->found);
}

void store_list_benchmarks(struct store *store, const struct benchmark_selector *selector,
                           store_benchmarks_callback *callback, void *context)
{
    struct task task = {.run = read_page, .finish = finish_listing, .verb = "read"};
    struct listing listing = {task, *selector, callback, .context = context};
    retention_consider(store); /* an idle daemon has no timer to do it */
    store_enqueue(store, &listing, sizeof listing);
}
