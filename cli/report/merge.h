/* One job's document from those of its nodes. */
#ifndef CLI_REPORT_MERGE_H
#define CLI_REPORT_MERGE_H

#include "cli/report/folders.h"

/* The result has the form that job_fetch gives, with "nodes" in its report, and the caller deletes
 * it. The parts' documents lose their lists to it. */
cJSON *merge_parts(const struct part *parts, size_t count);

/* The reply of /regions for all parts, likewise. */
cJSON *merge_regions(const struct part *parts, size_t count);

/* How bad a job's ending is; higher is worse. */
int merge_severity(const cJSON *job);

#endif
