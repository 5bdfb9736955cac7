/* Brings back the rows of chunks that were left to the store. */
#ifndef STORE_FETCH_H
#define STORE_FETCH_H

#include "daemon/model/jobs/model.h"

struct store;

/* Gets the newest matching job, or NULL with -ENOENT or -EIO. The job is valid during the call
 * only. Return -EAGAIN, as passed up from events.h, to be called again with the same job once the
 * wanted events are in memory; anything else ends the request. */
typedef int store_job_callback(void *context, int error, struct job *job);

/* Brings a job's wanted chunks into memory, then calls back. `callback` may be NULL. */
void fetch_events(struct store *store, struct job *job, store_job_callback *callback,
                  void *context);

#endif
