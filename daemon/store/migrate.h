/* Brings the saves of a history of format 1 to the present format. */
#ifndef STORE_MIGRATE_H
#define STORE_MIGRATE_H

#include "daemon/store/state.h"

/* Within the transaction that database_open began, once the running jobs are loaded. A newer
 * history is left alone. Returns 0 or -EIO. */
int migrate_saves(struct store *store);

#endif
