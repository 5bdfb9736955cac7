/* A job as a kept report holds it: all of its parts, thinned as far as the report's size demands.
 * Single events are not among them; their figures are. */
#ifndef MODEL_FORMAT_KEPT_H
#define MODEL_FORMAT_KEPT_H

#include "daemon/model/jobs/job.h"

enum {
    KEPT_MAX_BYTES = 8 << 20, /* of a file */
    KEPT_MAX_SECTION_BYTES = 4 << 20,
    KEPT_STEPS = 6, /* of thinning; the last fits any job */
};

/* Borrows from a job, and is good until that changes. */
struct kept {
    struct job job;      /* for routes to answer about; it has a notice of what was thinned */
    struct process *sum; /* the one process of that which is not borrowed, or NULL */
    struct bytes sections;
};

/* The first step that is worth trying. */
unsigned kept_first_step(const struct job *job);

/* Call job_refresh first. It marks nothing in the job as saved. Returns 0, -EAGAIN as events.h
 * does, or -EMSGSIZE if the sections need a later step. Call kept_free in any case. */
int kept_make(struct kept *kept, struct job *job, unsigned step, int64_t now_ms);
void kept_free(struct kept *kept);

/* Appends the sections as text for a JSON string: base64 of them and of their checksum. */
void kept_encode(struct kept *kept, struct bytes *text);

/* Loads sections, which may be any bytes, into a new job. Its job_info travels apart, but for the
 * life. Returns 0, or -EBADMSG and then the job is fit only for job_destroy. */
int kept_load(struct job *job, struct reader in);
int kept_decode(struct job *job, const char *text); /* the same, from their text */

#endif
