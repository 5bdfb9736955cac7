/* Rebuilds jobs from their rows. A failure is left in the database's `error`. */
#ifndef STORE_LOAD_H
#define STORE_LOAD_H

#include "daemon/store/state.h"

#define JOB_COLUMNS "id, uid, user, host, name, key, state, start_ms, end_ms, exit_code, signal"

/* Both take a row of those columns, off the loop thread too. The second fails with NULL. */
struct job_info load_job_info(sqlite3_stmt *row);
struct job *load_ended_job(struct store *store, sqlite3_stmt *row);

/* At the start: the timeline, the sum of all jobs, and the jobs that were running. A history of
 * format 1 is then converted, within the transaction that database_open began. */
void load_history(struct store *store);

#endif
