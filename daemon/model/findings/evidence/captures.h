/* A job's sightings as people read them: each observer's threads of one moment side by side with
 * those of the others, and equal stacks merged. */
#ifndef MODEL_FINDINGS_EVIDENCE_CAPTURES_H
#define MODEL_FINDINGS_EVIDENCE_CAPTURES_H

#include "daemon/model/jobs/job.h"

/* Zeros unless every tree of the job makes no progress, or made none when the job was ended. */
struct stall {
    int64_t first_ms, since_ms; /* when the first tree came to a stand, and when the last did */
    int64_t until_ms;
};

struct stall job_stall(const struct job *job, int64_t now_ms);

/* The newest capture comes first, and the threads of a group lie together. */
struct captures {
    struct captured {
        struct sighting seen;
        uint32_t capture; /* a number that its threads share */
        int64_t time_ms;  /* the capture's */
    } * list;
    size_t count;
};

/* The caller frees the list. */
struct captures captures_build(const struct job *job, const struct stall *stall);

/* Where the group ends that starts at a place. */
size_t captures_group_end(const struct captures *captures, size_t first);

extern const char *const capture_reason_names[CAPTURE_REASONS];
extern const char *const thread_state_names[THREAD_STATE_COUNT];

#endif
