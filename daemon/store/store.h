/* History, and the one way to ask for a job, whether it is in memory or on disk.
 * Everything here is called, and calls back, on the loop thread. */
#ifndef STORE_STORE_H
#define STORE_STORE_H

#include <uv.h>

#include "daemon/store/benchmarks.h"
#include "daemon/store/find.h"
#include "daemon/store/options.h"

/* Opens the history and restores the jobs that were running. It blocks. On failure it logs the
 * cause, leaves the files as they were, and returns NULL. */
struct store *store_open(uv_loop_t *loop, struct model *model, const struct store_options *options);

/* Once the timeline is set: commits it, and starts removing what has expired. */
void store_start(struct store *store);

/* The model has changed. Urgent jobs are committed at once if `urgent`, the rest within a second.
 */
void store_wake(struct store *store, bool urgent);

/* A job may be about to start; see timeline_follow. */
void store_follow_clock(struct store *store);

/* Queues a commit of urgent jobs, or of all that have changed. */
void store_commit(struct store *store, bool full);

/* Whether another thread is at the database. It is not, between a task's end and the next turn. */
bool store_is_working(const struct store *store);

/* Finishes what is queued and makes the last commit. It blocks, and the store must not be working.
 */
void store_stop(struct store *store);

/* The loop must not turn after this. Returns 0, or -EIO if the last commit failed. */
int store_close(struct store *store);

struct store_status {
    const char *error; /* why the last commit failed; NULL if it did not */
    uint64_t size_bytes, commits;
    uint64_t retain_days;
};

struct store_status store_status(const struct store *store);

#endif
