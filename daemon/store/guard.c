#include "daemon/store/guard.h"

#include <unistd.h>

/* Format 1 does not say whether its daemon had a token. One that a user's command started had, and
 * only a history of nothing but other users' records, as the system service's is, cannot be that.
 */
static void guard_format_1(struct database *database)
{
    database_run(database,
                 "UPDATE state SET open_job = ?1, open_benchmark = ?1, open_ms = ?1"
                 " WHERE (SELECT ifnull(max(uid = ?2), 1)"
                 " FROM (SELECT uid FROM jobs UNION SELECT uid FROM benchmarks))",
                 VALUES(integer_value(VIEW_NEVER), integer_value(geteuid())));
}

void guard_load(struct store *store)
{
    struct database *database = &store->database;
    struct view *unguarded = &store->model->unguarded;
    if (store->options.has_token) {
        *unguarded = view_of_own(0);
        return;
    }
    if (database->version == 1)
        guard_format_1(database);
    sqlite3_stmt *row = database_select(
        database,
        "SELECT min(open_job, next_job),"
        " min(open_benchmark, (SELECT ifnull(max(id), 0) + 1 FROM benchmarks)), open_ms FROM state",
        NO_VALUES);
    while (database_next(database, row)) {
        unguarded->first_job = (uint64_t)sqlite3_column_int64(row, 0);
        unguarded->first_benchmark = (uint64_t)sqlite3_column_int64(row, 1);
        unguarded->first_ms = sqlite3_column_int64(row, 2);
    }
}

void guard_review(struct model *model)
{
    struct view *unguarded = &model->unguarded;
    if (unguarded->first_ms != VIEW_NEVER || unguarded->first_job == VIEW_NEVER)
        return;
    /* An ended job that is still in memory can be joined. */
    struct job *const lists[] = {model->running, model->ended};
    for (size_t i = 0; i < 2; i++)
        for (const struct job *job = lists[i]; job; job = job->next)
            if (job->info.id < unguarded->first_job)
                return;
    unguarded->first_ms = timeline_now_ms(model);
}
