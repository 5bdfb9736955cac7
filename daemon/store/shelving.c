#include "daemon/store/shelving.h"

#include <errno.h>
#include <stdlib.h>

#include "daemon/model/jobs/model.h"

static int compare_ids(const void *left, const void *right)
{
    return COMPARE((*(struct shelf *const *)left)->id, (*(struct shelf *const *)right)->id);
}

/* By id, which may repeat. For the caller to free. */
static struct shelf **list_shelves(const struct job *job, bool only_wanted, size_t *count)
{
    struct series **series = job_list_series(job);
    struct shelf **list = alloc_grow(NULL, *count = 0, sizeof(struct shelf *));
    for (struct series **each = series; *each; each++) {
        job_give_way(job);
        for (size_t i = 0; i < series_shelves(*each)->count; i++) {
            if (only_wanted && !series_shelves(*each)->list[i].wanted)
                continue;
            list = alloc_grow(list, *count, sizeof(struct shelf *));
            list[(*count)++] = &series_shelves(*each)->list[i];
        }
    }
    free(series);
    qsort(list, *count, sizeof(struct shelf *), compare_ids);
    return list;
}

static void delete_between(struct store *store, struct job *job, int64_t low, int64_t high)
{
    job_give_way(job);
    if (low < high)
        database_defer(
            &store->batch, "DELETE FROM shelves WHERE job = ? AND id > ? AND id < ?",
            VALUES(integer_value((int64_t)job->info.id), integer_value(low), integer_value(high)));
}

static void delete_unlisted(struct store *store, struct job *job)
{
    size_t count = 0;
    struct shelf **list = list_shelves(job, false, &count);
    for (size_t i = 0; i <= count; i++)
        delete_between(store, job, i > 0 ? (int64_t)list[i - 1]->id : -1,
                       i < count ? (int64_t)list[i]->id : INT64_MAX);
    free(list);
}

void shelving_collect(struct store *store, struct job *job)
{
    struct series **series = job_list_series(job);
    struct bytes bins = {0};
    for (struct series **each = series; *each; each++, bins.size = 0) {
        job_give_way(job);
        const struct shelf *shelf = series_shelve(*each, &bins);
        if (!shelf)
            continue;
        stored_of(job)->has_open_shelves = true;
        database_defer(&store->batch, "INSERT OR IGNORE INTO shelves VALUES (?, ?, ?)",
                       VALUES(integer_value((int64_t)job->info.id),
                              integer_value((int64_t)shelf->id), blob_value(&bins)));
    }
    bytes_free(&bins);
    free(series);
    delete_unlisted(store, job);
}

void shelving_unload(struct job *job)
{
    if (!stored_of(job)->has_open_shelves)
        return;
    struct series **series = job_list_series(job);
    stored_of(job)->has_open_shelves = false;
    for (struct series **each = series; *each; each++)
        stored_of(job)->has_open_shelves |= shelves_unload(series_shelves(*each));
    free(series);
}

void shelving_list(struct shelf_wishes *wishes, struct job *job)
{
    size_t count = 0;
    struct shelf **list = list_shelves(job, true, &count);
    for (size_t i = 0; i < count; list[i++]->wanted = false) {
        if (wishes->count && wishes->list[wishes->count - 1].id == list[i]->id)
            continue;
        wishes->list = alloc_grow(wishes->list, wishes->count, sizeof *wishes->list);
        wishes->list[wishes->count++] = (struct shelf_wish){.id = list[i]->id};
    }
    free(list);
}

void shelving_read(struct shelf_wishes *wishes, struct database *database, uint64_t job_id)
{
    for (size_t i = 0; i < wishes->count; i++) {
        struct shelf_wish *wish = &wishes->list[i];
        sqlite3_stmt *row = database_select(
            database, "SELECT data FROM shelves WHERE job = ? AND id = ?",
            VALUES(integer_value((int64_t)job_id), integer_value((int64_t)wish->id)));
        while (database_next(database, row)) {
            struct reader bins = database_blob(database, row, 0);
            bytes_append(&wish->bins, bins.at, (size_t)(bins.end - bins.at));
        }
        if (wish->bins.size == 0)
            database_fail(database, "it is damaged: some bins are missing");
    }
}

int shelving_supply(struct shelf_wishes *wishes, struct job *job)
{
    if (wishes->count == 0)
        return 0;
    int status = 0;
    size_t count = 0, next = 0;
    struct shelf **list = list_shelves(job, false, &count);
    for (struct shelf_wish *wish = wishes->list; wish < wishes->list + wishes->count; wish++) {
        struct reader bins = reader_of(wish->bins.data, wish->bins.size);
        job_give_way(job);
        for (; next < count && list[next]->id <= wish->id; next++)
            if (list[next]->id == wish->id && reader_more(&bins) &&
                shelf_supply(list[next], SERIES_COARSE_BIN_MS, bins) != 0)
                status = -EBADMSG;
        bytes_free(&wish->bins);
    }
    stored_of(job)->has_open_shelves = true;
    free(list);
    free(wishes->list);
    return status;
}
