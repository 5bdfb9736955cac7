#include "daemon/store/benchmarks.h"

#include <stdlib.h>

#include "common/alloc.h"
#include "daemon/log.h"
#include "daemon/store/retention.h"
#include "daemon/store/state.h"

/* A page ends with the result that takes it past this, so that serving it is brief. */
enum { PAGE_BYTES = 1 << 20 };

struct addition {
    struct task task;
    const struct benchmark *benchmark;
    int64_t now_ms, most_bytes;
    benchmark_stored *callback;
    void *context;

    int64_t used_bytes;
    size_t removed;
};

static int insert(struct database *database, const struct addition *addition)
{
    const struct benchmark *benchmark = addition->benchmark;
    struct reader in = reader_of(benchmark->frames.data, benchmark->frames.size);
    struct benchmark_part head;
    benchmark_read(&(struct benchmark_cursor){0}, &in, &head);
    char *texts[BENCHMARK_TEXTS];
    for (size_t i = 0; i < BENCHMARK_TEXTS; i++)
        texts[i] = benchmark_text(&head, i);
    int status =
        database_query(database, PUT_BENCHMARK,
                       VALUES(integer_value(benchmark->uid), text_value(benchmark->user),
                              text_value(texts[TEXT_SUITE]), text_value(texts[TEXT_HOST]),
                              text_value(texts[TEXT_LABEL]), integer_value(addition->now_ms),
                              integer_value((int64_t)benchmark_weight(benchmark->frames.size)),
                              blob_value(&benchmark->frames)),
                       NULL, NULL);
    for (size_t i = 0; i < BENCHMARK_TEXTS; i++)
        free(texts[i]);
    return status;
}

static int insert_and_trim(struct database *database, void *context)
{
    struct addition *addition = context;
    int status = insert(database, addition);
    if (status == 0)
        status = database_query(
            database, TRIM_BENCHMARKS,
            VALUES(integer_value(addition->benchmark->uid), integer_value(addition->most_bytes)),
            NULL, NULL);
    addition->removed = (size_t)sqlite3_changes(database->sqlite);
    return status != 0
               ? status
               : database_integer(database, GET_USED_BYTES, NO_VALUES, &addition->used_bytes);
}

static int run_addition(struct database *database, struct task *task)
{
    return database_transact(database, insert_and_trim, task);
}

static void finish_addition(struct store *store, struct task *task, int status)
{
    struct addition *addition = (struct addition *)task;
    if (status == 0) {
        store->model->counters.benchmarks_expired += addition->removed;
        store->used_bytes = store->measured_bytes = addition->used_bytes;
    } else {
        store->model->counters.store_errors++;
        log_line(LOG_ERR, "cannot write a benchmark result to %s: %s", store->path,
                 store->database.error);
    }
    addition->callback(addition->context, status == 0 ? NULL : store->database.error);
    free(addition);
}

void store_add_benchmark(struct store *store, const struct benchmark *benchmark,
                         benchmark_stored *callback, void *context)
{
    struct addition *addition = alloc_zeroed(1, sizeof *addition);
    *addition = (struct addition){
        .task = {.run = run_addition, .finish = finish_addition},
        .benchmark = benchmark,
        .now_ms = timeline_now_ms(store->model),
        .most_bytes = (int64_t)(store->model->limits.benchmark_mb_per_user << 20U),
        .callback = callback,
        .context = context,
    };
    store_enqueue(store, &addition->task);
}

struct listing {
    struct task task;
    struct benchmark_selector selector;
    store_benchmarks_callback *callback;
    void *context;

    struct benchmark *found;
    size_t count, bytes;
    bool more;
};

static int take_row(void *context, struct database *database, sqlite3_stmt *row)
{
    struct listing *listing = context;
    listing->more = listing->count == listing->selector.limit || listing->bytes > PAGE_BYTES;
    if (listing->more)
        return 1;
    struct reader frames;
    int status = database_blob(database, row, 3, &frames);
    if (status != 0)
        return status;
    const char *user = (const char *)sqlite3_column_text(row, 2);
    struct benchmark benchmark = {.id = (uint64_t)sqlite3_column_int64(row, 0),
                                  .uid = (uint32_t)sqlite3_column_int64(row, 1),
                                  .user = alloc_text(user ? user : "")};
    bytes_append(&benchmark.frames, frames.at, (size_t)(frames.end - frames.at));
    listing->bytes += benchmark.frames.size;
    listing->found = alloc_grow(listing->found, listing->count, sizeof benchmark);
    listing->found[listing->count++] = benchmark;
    return 0;
}

static int run_listing(struct database *database, struct task *task)
{
    const struct benchmark_selector *selector = &((struct listing *)task)->selector;
    enum statement statement = selector->suite ? LIST_BENCHMARKS_BY_SUITE : LIST_BENCHMARKS;
    statement = selector->by_uid ? LIST_BENCHMARKS_BY_UID : statement;
    int status = database_query(database, statement,
                                VALUES(integer_value((int64_t)selector->before),
                                       optional_value(selector->by_uid, selector->uid),
                                       text_value(selector->user), text_value(selector->suite),
                                       text_value(selector->host), text_value(selector->label)),
                                take_row, task);
    return status < 0 ? status : 0;
}

static void finish_listing(struct store *store, struct task *task, int status)
{
    struct listing *listing = (struct listing *)task;
    if (status != 0)
        store_read_failed(store);
    listing->callback(listing->context, status,
                      &(struct benchmark_page){listing->found, listing->count, listing->more});
    for (size_t i = 0; i < listing->count; i++)
        benchmark_free(&listing->found[i]);
    free(listing->found);
    free((char *)listing->selector.user);
    free((char *)listing->selector.suite);
    free((char *)listing->selector.host);
    free((char *)listing->selector.label);
    free(listing);
}

void store_list_benchmarks(struct store *store, const struct benchmark_selector *selector,
                           store_benchmarks_callback *callback, void *context)
{
    struct listing *listing = alloc_zeroed(1, sizeof *listing);
    *listing = (struct listing){.task = {.run = run_listing, .finish = finish_listing},
                                .selector = *selector,
                                .callback = callback,
                                .context = context};
    listing->selector.user = copy_text(selector->user);
    listing->selector.suite = copy_text(selector->suite);
    listing->selector.host = copy_text(selector->host);
    listing->selector.label = copy_text(selector->label);
    retention_consider(store); /* an idle daemon has no timer to do it */
    store_enqueue(store, &listing->task);
}
