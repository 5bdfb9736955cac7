/* Who wrote a kept report. One that says "running" is either current or the last of a job that was
 * killed along with its writer, and this lets a reader tell which. */
#ifndef CLI_REPORT_WRITER_H
#define CLI_REPORT_WRITER_H

#include "cli/client/json.h"
#include "daemon/model/jobs/job.h"

/* The file's "writer", as JSON for the caller to free. `period_ms` is the time between its saves.
 */
char *writer_describe(int64_t period_ms);

/* Adds to the clues of a job what has become of it since `document`, the file, was saved. */
void writer_look_for(struct job *job, const cJSON *document);

#endif
