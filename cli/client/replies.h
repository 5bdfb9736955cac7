/* Turns the replies of /report, /regions and /usage back into a job of the model. They are all that
 * the first release kept or can tell, and this way one merger and one judge serve it too. */
#ifndef CLI_CLIENT_REPLIES_H
#define CLI_CLIENT_REPLIES_H

#include "cli/client/json.h"
#include "daemon/model/jobs/job.h"

/* `document` has the form that job_fetch gives; anything in it may be missing or of another type.
 * The job has an overview, and no bins, histograms or profile. */
struct job *replies_to_job(const cJSON *document);

/* Sets all of a new job's info but for its life. */
void replies_name_job(struct job *job, const cJSON *document);

#endif
