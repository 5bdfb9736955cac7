/* Jobs and processes as the daemon describes them. */
#ifndef CLI_CLIENT_JOB_H
#define CLI_CLIENT_JOB_H

#include <stdbool.h>
#include <sys/types.h>

#include "cli/client/api.h"
#include "cli/terminal/format.h"
#include "proto/frames/frame.h"

/* The id of the newest job that a filter of /jobs lets through; -ENOENT if there is none. */
int job_find(struct api *api, const char *filter, const char *value, struct json_digits *id);

/* What `run` and `watch` know of their job before the daemon has given it an id. */
struct own_job {
    uint8_t stream[FRAME_ID_BYTES];
    pid_t root;
};

/* Its id, likewise, and never another job's. `api` is open on a socket. */
int job_find_own(struct api *api, const struct own_job *own, struct json_digits *id);

/* Gives it half a second to end: a launcher can exit before the ranks that it has killed. */
void job_await_end(struct api *api, const char *job);

/* Fetches {"report", "regions", "usage"}: the replies of those routes for one job, by default the
 * newest. The caller deletes it. */
int job_fetch(struct api *api, const char *job, cJSON **document);

/* The same, where only "report" is needed. */
int job_fetch_report(struct api *api, const char *job, cJSON **document);

/* Adds a route's reply to such a document, under the route's name, which must stay. */
int job_fetch_more(struct api *api, const char *route, const char *const *query, cJSON *document);

/* The job's end; while it runs, the time at which the document was fetched. */
double job_until_ms(const cJSON *document);

/* The name of the phase that a process was in last, or NULL. */
const char *job_last_phase(const cJSON *document, const cJSON *process);

/* What the job lacks, for an item of its report's `losses`. */
const char *job_explain_loss(const cJSON *report, const cJSON *loss);

/* The notice `watch`, from a watch that was ended before its process was. */
#define JOB_WATCH_STOPPED "stopped while the job still ran"

/* A report's sentence on why the job ended, or else on how near its time limit it is; or "". */
const char *job_explain_ending(const cJSON *report);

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

/* Of a row of /regions, with its open spans. */
double job_region_self_s(const cJSON *region);

#endif
