/* Answers requests for jobs from memory where it can, and from the database where it must. */
#ifndef STORE_FIND_H
#define STORE_FIND_H

#include "daemon/store/cache.h"

/* Jobs match if they have everything that is set. Texts must stay until the request ends. */
struct job_selector {
    uint64_t id; /* 0: any */
    const char *name, *key, *user;
    struct view view;
    /* A pid means nothing for long, so only jobs in memory match it. If none does, a request for
     * one job goes on without it. */
    bool by_pid;
    uint32_t pid;
};

/* Calls back, at once or later, until the request ends. It cannot be cancelled. */
void store_with_job(struct store *store, const struct job_selector *selector,
                    store_job_callback *callback, void *context);

/* Gets matching jobs, newest first, valid during the call only; or -EIO. */
typedef void store_list_callback(void *context, int error, const struct job_info *jobs,
                                 size_t count);

/* Calls back once, at once or later, with up to `limit` jobs whose id is below `before`. */
void store_list_jobs(struct store *store, const struct job_selector *selector, uint64_t before,
                     size_t limit, store_list_callback *callback, void *context);

#endif
