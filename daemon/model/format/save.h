/* A job as bytes. A whole save, followed in order by each later save of changes, restores it.
 * The chunks of its events and its job_info travel apart. This is part of the stored format. */
#ifndef MODEL_FORMAT_SAVE_H
#define MODEL_FORMAT_SAVE_H

#include "daemon/model/jobs/model.h"

/* Appends to `out`, and marks everything as saved. */
void job_save(struct job *job, enum save_scope scope, struct bytes *out);

/* Applies one save. Returns 0, or -EBADMSG and then the job is fit only for job_destroy. */
int job_restore(struct job *job, struct reader in);

#endif
