/* History, and the one way to ask for a job, whether it is in memory or on disk.
 * Everything here is called, and calls back, on the loop thread. */
#ifndef STORE_STORE_H
#define STORE_STORE_H

#include <uv.h>

#include "daemon/model/format/benchmark.h"
#include "daemon/model/jobs/model.h"

struct store;

/* Jobs match if they have everything that is set. The store copies what it needs. */
struct job_selector {
    uint64_t id; /* 0: any */
    const char *name, *key, *user;
    bool by_uid;
    uint32_t uid;
    /* A pid means nothing for long, so only jobs in memory match it. If none does, a request for
     * one job goes on without it. */
    bool by_pid;
    uint32_t pid;
};

/* Gets the newest matching job, or NULL with -ENOENT or -EIO. The job is valid during the call
 * only. Return -EAGAIN, as passed up from events.h, to be called again with the same job once the
 * wanted events are in memory; anything else ends the request. */
typedef int store_job_callback(void *context, int error, struct job *job);

/* Calls back, at once or later, until the request ends. It cannot be cancelled. */
void store_with_job(struct store *store, const struct job_selector *selector,
                    store_job_callback *callback, void *context);

/* Gets matching jobs, newest first, valid during the call only; or -EIO. */
typedef void store_list_callback(void *context, int error, const struct job_info *jobs,
                                 size_t count);

/* Calls back once, at once or later, with up to `limit` jobs whose id is below `before`. */
void store_list_jobs(struct store *store, const struct job_selector *selector, uint64_t before,
                     size_t limit, store_list_callback *callback, void *context);

/* Commits a whole, checked result, and removes its user's oldest to make room. It calls back once,
 * later, and the result must stay until then. */
void store_add_benchmark(struct store *store, const struct benchmark *benchmark,
                         benchmark_stored *callback, void *context);

/* As with jobs, results match if they have everything that is set. */
struct benchmark_selector {
    const char *suite, *host, *label, *user;
    bool by_uid;
    uint32_t uid;
    uint64_t before; /* ids are below this, which is at most INT64_MAX */
    size_t limit;    /* at least 1 */
};

/* Newest first. Large results make a page shorter than its limit, but never empty. */
struct benchmark_page {
    const struct benchmark *results;
    size_t count;
    bool more;
};

/* Gets a page that is valid during the call only; or -EIO. */
typedef void store_benchmarks_callback(void *context, int error, const struct benchmark_page *page);

/* Calls back once, later. */
void store_list_benchmarks(struct store *store, const struct benchmark_selector *selector,
                           store_benchmarks_callback *callback, void *context);

/* How the timeline stood when it was last stored; all zero in a new history. */
struct timeline {
    char boot_id[40];
    int64_t offset_ms;    /* the timeline minus CLOCK_MONOTONIC */
    int64_t suspended_ms; /* how much of that is time that the machine slept */
    int64_t latest_ms;    /* nothing stored is later */
};

struct store_options {
    const char *folder; /* exists, and is this daemon's alone */
    uint64_t retain_days;
    /* Filled by store_open, and from then on the owner's to keep current. */
    struct timeline *timeline;

    void *context;
    /* A commit has taken every urgent job and every ended one; later, it is on disk. */
    void (*commit_began)(void *context, bool is_full);
    void (*commit_ended)(void *context);
    /* No job is in memory, all is on disk, and the store has no timer. */
    void (*rested)(void *context);
};

/* Opens the history and restores the jobs that were running. It blocks. On failure it logs the
 * cause, leaves the files as they were, and returns NULL. */
struct store *store_open(uv_loop_t *loop, struct model *model, const struct store_options *options);

/* Once the timeline is set: commits it, and starts removing what has expired. */
void store_start(struct store *store);

/* The model has changed. Urgent jobs are committed at once if `urgent`, the rest within a second.
 */
void store_wake(struct store *store, bool urgent);

/* Begins the last commit. No hook is called after this. */
void store_stop(struct store *store);

/* Once the loop has run out. Returns 0, or -EIO if the last commit failed. */
int store_close(struct store *store);

struct store_status {
    const char *error; /* why the last commit failed; NULL if it did not */
    uint64_t size_bytes, commits;
    uint64_t retain_days;
};

struct store_status store_status(const struct store *store);

#endif
