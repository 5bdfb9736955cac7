/* Removes the oldest ended jobs: those past their age, and more while the history is too large.
 * Benchmark results go by age alone, since the size is shared between users. */
#ifndef STORE_RETENTION_H
#define STORE_RETENTION_H

#include "daemon/store/state.h"

/* Queues the removal of old jobs, if it is time. */
void retention_consider(struct store *store);

#endif
