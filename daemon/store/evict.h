/* What leaves memory, and when. */
#ifndef STORE_EVICT_H
#define STORE_EVICT_H

#include "daemon/store/state.h"

/* Lets go of what is safely on disk: old events, and ended jobs that nobody reads. */
void evict(struct store *store);
/* Only the old events of running jobs. */
void evict_rows(struct store *store);

#endif
