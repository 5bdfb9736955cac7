/* Rebuilds jobs from their rows. */
#ifndef STORE_LOAD_H
#define STORE_LOAD_H

#include "daemon/store/state.h"

void read_job_info(sqlite3_stmt *row, struct job_info *info);

/* Loads the ended job of a row from the jobs table. Off the loop thread. */
int load_ended_job(struct database *database, struct model *model, sqlite3_stmt *row,
                   struct job **out);

/* At the start: the timeline, the sum of all jobs, and the jobs that were running. */
int load_running_jobs(struct store *store);

#endif
