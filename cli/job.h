/* Jobs and processes as the daemon describes them. */
#ifndef CLI_JOB_H
#define CLI_JOB_H

#include <stdbool.h>

#include "cli/api.h"
#include "cli/format.h"

/* The id of the newest job that a filter of /jobs lets through; -ENOENT if there is none. */
int job_find(struct api *api, const char *filter, const char *value, struct json_digits *id);

/* These take a job or a process. */
bool job_is(const cJSON *item, const char *state);
/* "running", "exit 3", "killed by SIGKILL", ... It may hold a server's text. */
struct figure job_outcome(const cJSON *item);

/* "name[pid]" or "name[pid] rank 3" of a process, not yet safe for a terminal. */
struct label {
    char text[320];
};
struct label job_process_label(const cJSON *process);

/* "outer > inner" of an array of names, likewise. The inner names are kept if not all fit. */
struct label job_stack_label(const cJSON *names);

#endif
