/* What the files of the store share. */
#ifndef STORE_INTERNAL_H
#define STORE_INTERNAL_H

#include "common/alloc.h"
#include "daemon/store/database.h"
#include "daemon/store/store.h"

/* Work for the database. Tasks run one at a time, in order. */
struct task {
    /* On the loop thread, and again at each turn until it returns true. May be NULL. */
    bool (*prepare)(struct store *store, struct task *task);
    int (*run)(struct database *database, struct task *task); /* off it; must not touch the model */
    void (*finish)(struct store *store, struct task *task, int status); /* on it; may be NULL */
    int status;
    struct task *prev, *next;
};

/* What the store knows of a job in memory. */
struct stored {
    size_t save_bytes; /* of its last whole save; 0: none yet */
    size_t log_bytes;  /* of its changes since */
    int64_t first_log; /* the id of the oldest of those, and when it was made */
    int64_t first_log_ms;
    struct life listed; /* as the jobs table has it */
    uint64_t commit;    /* it is on disk once store->commits has reached this */
    size_t holds;       /* requests that wait for its events */
    uint64_t used_ms;   /* by the loop's clock */
    bool from_disk;     /* it had left memory, so nothing can join it */
};

struct store {
    uv_loop_t *loop;
    struct model *model;
    struct store_options options;
    struct database database;
    char *path;
    struct job *sum; /* of the jobs as they are stored; see collect.c */

    struct task *tasks; /* waiting */
    struct task *current;
    uv_idle_t starter;
    uv_work_t work;

    uv_timer_t timer; /* stopped: the store is at rest, or is after its last task */
    struct task commit, rest;
    struct collector *collector; /* while a commit is being collected */
    bool commit_queued, wants_urgent, wants_full, is_full, stopping, stopped;
    struct bytes batch; /* kept until it is on disk */
    int64_t next_log, trimmed_log;
    int64_t backlog_since_log; /* jobs have waited for a whole save since this entry; 0: none do */
    size_t logged_bytes;       /* by the last full commit */
    int64_t used_bytes, measured_bytes; /* the second belongs to the task under way */
    uint64_t commits;
    size_t recent_bytes, earlier_bytes; /* written since the last full commit, and up to it */
    char error[256];                    /* empty while commits succeed */

    uint64_t newest_left; /* no job with a higher id is on disk only */
    bool retention_queued;
    uint64_t retained_ms; /* by the loop's clock; 0: due */
};

static inline const char *copy_text(const char *text)
{
    return text ? alloc_text(text) : NULL;
}

void tasks_init(struct store *store);
/* The task starts from the loop, never inside this call, so the model is at rest for `prepare`. */
void store_enqueue(struct store *store, struct task *task);
int64_t store_now_ms(const struct store *store);
struct stored *stored_of(struct job *job);

/* Stops the timer until the next store_wake, and gives up what only work needs. */
void store_rest(struct store *store);

/* Counts and logs a failed read. */
void store_read_failed(struct store *store);

/* Queues a commit of urgent jobs, or of all that have changed. */
void commit_request(struct store *store, bool full);

/* Commits everything on the calling thread, before any task has been queued. */
void commit_now(struct store *store);

/* Fills store->batch from the model, and marks what it took as saved. To let requests through, it
 * stops after half a millisecond: call it again until it returns true. */
bool collect_changes(struct store *store);

/* Lets go of what is safely on disk: old events, and ended jobs that nobody reads. */
void evict(struct store *store);
/* Only the old events of running jobs. */
void evict_rows(struct store *store);

/* Brings a job's wanted chunks into memory, then calls back. `callback` may be NULL. */
void fetch_events(struct store *store, struct job *job, store_job_callback *callback,
                  void *context);

/* Queues the removal of old jobs, if it is time. */
void retention_consider(struct store *store);

/* Removes the results that were stored before that time. Off the loop thread. */
int expire_benchmarks(struct database *database, int64_t before_ms, size_t *removed);

void read_job_info(sqlite3_stmt *row, struct job_info *info);

/* Loads the ended job of a row from the jobs table. Off the loop thread. */
int load_ended_job(struct database *database, struct model *model, sqlite3_stmt *row,
                   struct job **out);

/* At the start: the timeline, the sum of all jobs, and the jobs that were running. */
int load_running_jobs(struct store *store);

#endif
