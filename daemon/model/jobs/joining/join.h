/* Where a new stream, or a process that an observer has seen, belongs. */
#ifndef MODEL_JOBS_JOINING_JOIN_H
#define MODEL_JOBS_JOINING_JOIN_H

#include "daemon/model/jobs/model.h"

/* Who a new stream says it is. */
struct introduction {
    uint32_t uid, peer_pid;
    const char *user;
    const struct frame_hello *hello;
    const char *job_name, *job_key, *process_name; /* clean text; may be empty */
    struct frame_identity identity;                /* zeros if the client sent none */
};

/* Finds the stream, or makes it in the process and job where it belongs. Returns 0, -EUSERS past a
 * limit, or -ESRCH if its process has ended. */
int model_join(struct model *model, const struct introduction *who, int64_t now_ms,
               struct stream **out);

/* Tells the job that a stream would have joined, now or when it begins, that it was turned away.
 * That leaves the daemon's own counter, which counts every try, to the caller. */
void model_refuse(struct model *model, const struct introduction *who, enum loss kind,
                  int64_t now_ms);

/* Finds or makes a process that an observer has seen in its tree. NULL past a limit. `seen` has an
 * inner pid of 0 if there is none. */
struct process *model_observe(struct stream *observer, const struct frame_inner_process *seen,
                              const char *name, int64_t now_ms);

/* A process of the observer's job, or NULL. */
struct process *model_observed(const struct stream *observer, uint32_t pid, uint64_t start_ticks);

/* The observer is gone. Processes that only it knew of end; the rest count for themselves. */
void model_end_observer(struct stream *observer, const struct life *ending);

#endif
