/* Between a job of the model and the replies of /report, /regions and /usage. Those are all that
 * the first release kept or can tell, and as a job they are served by the one merger and judge. */
#ifndef CLI_CLIENT_REPLIES_H
#define CLI_CLIENT_REPLIES_H

#include "cli/client/json.h"
#include "daemon/model/jobs/job.h"

/* `document` has the form that job_fetch gives; anything in it may be missing or of another type.
 * The job has an overview, and no bins, histograms or profile. */
struct job *replies_to_job(const cJSON *document);

/* Sets all of a new job's info but for its life. */
void replies_name_job(struct job *job, const cJSON *document);

/* What a route answers about a job that is here and in no daemon, for the caller to free; NULL if
 * it fails. */
char *replies_ask(struct job *job, const char *route);

/* As job_fetch gives them. */
cJSON *replies_of_job(struct job *job);

#endif
