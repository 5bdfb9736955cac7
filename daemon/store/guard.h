/* What a token guards. That is the whole history while the daemon has one, and after that all that
 * it held when a daemon without one took over. The model's `unguarded` is the rest. */
#ifndef STORE_GUARD_H
#define STORE_GUARD_H

#include "daemon/store/state.h"

/* Once the history is loaded, and before it is accepted. */
void guard_load(struct store *store);

/* Opens the sum over all jobs from now on, if no guarded job can add to it any more. */
void guard_review(struct model *model);

#endif
