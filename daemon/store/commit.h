/* One commit: collect, write, acknowledge. A batch that fails is tried again as it is, while newer
 * changes wait in the model, which is bounded. So a full disk delays history and loses none. */
#ifndef STORE_COMMIT_H
#define STORE_COMMIT_H

#include "daemon/store/state.h"

/* Queues a commit of urgent jobs, or of all that have changed. */
void commit_request(struct store *store, bool full);

/* Commits everything on the calling thread, before any task has been queued. */
void commit_now(struct store *store);

#endif
