/* What the store holds, and the tasks that work on its database, one at a time on libuv's pool. */
#ifndef STORE_STATE_H
#define STORE_STATE_H

#include <limits.h>

#include "common/alloc.h"
#include "daemon/store/database.h"
#include "daemon/store/options.h"

struct store;

/* Work for the database, as the first member of what it needs. Tasks run one at a time, in order.
 */
struct task {
    /* On the loop thread, and again at each turn until it returns true. May be NULL. */
    bool (*prepare)(struct store *store, void *task);
    void (*run)(struct store *store, void *task); /* off it; must not touch the model's jobs */
    void (*finish)(struct store *store, void *task, int status); /* on it, with 0 or -EIO */
    const char *verb; /* a failure is counted, and logged as "cannot VERB PATH"; unless NULL */
    struct task *prev, *next;
};

/* What the store knows of a job in memory. */
struct stored {
    size_t save_bytes; /* of its last whole save; 0: none yet */
    size_t log_bytes;  /* of its changes since */
    int64_t first_log; /* the id of the oldest of those, and when it was made */
    int64_t first_log_ms;
    struct life listed;    /* as the jobs table has it */
    uint64_t commit;       /* it is on disk once store->commits has reached this */
    size_t holds;          /* requests that wait for its events */
    uint64_t used_ms;      /* by the loop's clock */
    bool has_open_shelves; /* else none is in memory */
    bool from_disk;        /* it had left memory, so nothing can join it */
};

struct store {
    uv_loop_t *loop;
    struct model *model;
    struct store_options options;
    struct database database;
    char path[PATH_MAX + sizeof "/history.db"];
    struct job *sum; /* of the jobs as they are stored; see collect.c */

    struct task *tasks; /* waiting */
    struct task *current;
    uv_idle_t starter;
    uv_work_t work;

    uv_timer_t timer;            /* stopped: the store is at rest, or is after its last task */
    struct collector *collector; /* while a commit is being collected */
    bool commit_queued, wants_urgent, wants_full, is_full, stopping, stopped;
    bool has_jobs;      /* in memory, at the last commit; else a deleted history may stay so */
    struct bytes batch; /* kept until it is on disk */
    int64_t next_log, trimmed_log;
    int64_t backlog_since_log; /* jobs have waited for a whole save since this entry; 0: none do */
    size_t logged_bytes;       /* by the last full commit */
    int64_t used_bytes;        /* the database's, for the loop thread */
    uint64_t commits;
    char error[256]; /* empty while commits succeed */

    uint64_t newest_left; /* no job with a higher id is on disk only */
    bool retention_queued;
    uint64_t retained_ms; /* by the loop's clock; 0: due */
    uint64_t retention_took_ms;
};

/* Takes a copy of the task. It starts from the loop, never inside this call, so the model is at
 * rest for `prepare`. */
void store_enqueue(struct store *store, const void *task, size_t size);
/* Runs all of them on this thread, and any that they add. None may be on the pool. */
void store_finish_tasks(struct store *store);
/* Has the timer run. */
void store_keep_awake(struct store *store);
struct stored *stored_of(struct job *job);

#endif
