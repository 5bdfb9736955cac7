/* Finds jobs, processes and streams by the identities that clients claim. Every identity includes
 * the socket's peer uid, so one user's claims never reach another's job. */
#ifndef MODEL_JOBS_JOINING_BY_IDENTITY_H
#define MODEL_JOBS_JOINING_BY_IDENTITY_H

#include "daemon/model/jobs/model.h"

/* Each of these registers the identities of one object; a newer holder takes them over. */
void by_identity_add_job(struct job *job);
void by_identity_add_process(struct process *process);
void by_identity_add_stream(struct stream *stream);

/* Has a process also be found by another pid, unless that is 0 or the process has no room for it.
 */
void by_identity_add_alias(struct process *process, struct scoped_pid pid);

/* Each releases the object's identities and those of everything in it. */
void by_identity_remove_job(struct job *job);
void by_identity_remove_process(struct process *process);

struct job *job_by_id(const struct model *model, uint64_t id);
struct job *job_by_key(const struct model *model, uint32_t uid, const char *key);
struct job *job_by_family(const struct model *model, uint32_t uid,
                          const uint8_t family[FRAME_ID_BYTES]);
struct stream *stream_by_identity(const struct model *model, uint32_t uid,
                                  const uint8_t id[FRAME_ID_BYTES]);

/* A pid alone identifies nothing: NULL if start_ticks is 0. If the trees of several jobs hold the
 * process, the first gives its newest entry, and the second that of one job. */
struct process *process_by_identity(const struct model *model, uint32_t uid, struct scoped_pid pid,
                                    uint64_t start_ticks);
struct process *process_of_job(const struct job *job, struct scoped_pid pid, uint64_t start_ticks);

/* Its parent, if the job has that. */
struct process *process_parent(const struct process *process);

/* The jobs in memory that share a name, or a key, whoever's they are. */
struct same_name {
    struct job *first; /* in no order; the next is job->same_name[label].next */
    size_t count;
};
struct same_name jobs_by_label(const struct model *model, enum job_label label, const char *text);

#endif
