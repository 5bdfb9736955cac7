/* Regions merged by name across threads and processes. */
#ifndef MODEL_JOBS_REGION_TABLE_H
#define MODEL_JOBS_REGION_TABLE_H

#include "daemon/model/jobs/job.h"

struct region_row {
    struct region region;
    /* total_ns across the processes that used the region; the mean is total_ns / processes. */
    size_t processes;
    uint64_t least_ns, most_ns;
    const struct process *least, *most;
    const struct process *process; /* while it is built: the one whose streams are being added */
    uint64_t process_ns;
};

struct region_table {
    struct region_row *rows; /* those that were entered; by self time, most first, then by name */
    size_t count;
    uint64_t errors;
};

/* Of one process, or of the whole job if `process` is NULL. Call job_refresh first. */
void region_table_build(struct region_table *table, const struct job *job,
                        const struct process *process);
void region_table_collect(struct region_table *table, const struct process *const *processes,
                          size_t count);
void region_table_free(struct region_table *table);

#endif
