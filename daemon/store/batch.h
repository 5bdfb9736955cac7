/* Statements with copies of their values: built on the loop thread, run on another. */
#ifndef STORE_BATCH_H
#define STORE_BATCH_H

#include "daemon/store/database.h"

void batch_add(struct bytes *batch, enum statement statement, struct values values);

/* In one transaction. Returns 0 or -EIO. */
int batch_run(struct database *database, struct bytes *batch);

#endif
