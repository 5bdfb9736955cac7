/* Whether resident memory grows, from the documents of a report. */
#ifndef CLI_REPORT_GROWTH_H
#define CLI_REPORT_GROWTH_H

#include "cli/client/json.h"
#include "daemon/model/findings/growth.h"

enum { GROWTH_LEAST_S = 10 };

/* The daemon's verdict on a process of /report, with its fit. Places on the axis are not set. */
struct growth growth_by_event(const cJSON *process);

/* From /usage, less the first fifth of the time, which is taken as start-up. */
struct growth growth_by_time(const cJSON *usage);

#endif
