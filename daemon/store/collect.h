/* Decides what a commit holds. A running job appends its changes to the log, and is saved whole
 * once they outweigh that, so the bytes written stay proportional to the news. */
#ifndef STORE_COLLECT_H
#define STORE_COLLECT_H

#include "daemon/store/state.h"

/* Fills store->batch from the model, and marks what it took as saved. To let requests through, it
 * stops after half a millisecond: call it again until it returns true. */
bool collect_changes(struct store *store);

#endif
