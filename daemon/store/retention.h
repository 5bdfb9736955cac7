/* Removes the oldest ended jobs: those past their age, and more while the history is too large.
 * For the size, a user loses jobs only if it would be passed even with every heavier user cut down
 * to as much as they have. Benchmark results go by age alone. */
#ifndef STORE_RETENTION_H
#define STORE_RETENTION_H

#include "daemon/store/state.h"

/* Queues the removal of old jobs, if it is time. */
void retention_consider(struct store *store);

#endif
