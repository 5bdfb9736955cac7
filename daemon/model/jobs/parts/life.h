/* When a job or a process ran, and how it ended. */
#ifndef MODEL_JOBS_PARTS_LIFE_H
#define MODEL_JOBS_PARTS_LIFE_H

#include "daemon/model/part.h"

/* From best to worst. */
enum state { STATE_RUNNING, STATE_FINISHED, STATE_VANISHED, STATE_KILLED };

struct life {
    enum state state;
    int64_t start_ms, end_ms; /* end_ms means nothing while running */
    int exit_code; /* or UNMEASURED; or EXIT_UNWATCHED, if only its record has finished */
    int signal;    /* or 0 */
};

extern const struct part life_part;

const char *state_name(enum state state);

/* Whether one ending is worse than another: by state, and then a failure before a success. */
bool life_is_worse(const struct life *life, const struct life *than);

/* Whether it was seen to end, by one who could not learn how. */
bool life_lacks_status(const struct life *life);

/* Whether it died of a fault or an abort. */
bool life_is_crash(const struct life *life);

/* "SIGKILL", or NULL for one that seldom ends a process. */
const char *signal_name(int number);

#endif
