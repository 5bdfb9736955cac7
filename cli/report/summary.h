/* What `run` and `watch` tell the user at a job's start and end. Each call takes two seconds at
 * most, leaves signal handlers alone, and has closed its descriptors when it returns. */
#ifndef CLI_REPORT_SUMMARY_H
#define CLI_REPORT_SUMMARY_H

#include <stdbool.h>

#include "cli/client/dashboard.h"
#include "cli/client/job.h"

/* The caller fills in the first two fields and zeroes the rest. */
struct summary {
    const char *socket; /* for frames, as daemon_ensure gives it */
    struct own_job own;
    bool is_spare;          /* so other commands need telling where it is */
    bool awaits_ranks;      /* gives the job's other processes a moment to end before the report */
    struct json_digits job; /* its id, once found: an ended job is not found for long */
};

/* Writes the job's address in the dashboard, or the front page's if the daemon does not know the
 * job within a moment. Call it once the root process has been announced. Prints nothing. Returns 0
 * or a negative errno. */
int summary_address(struct summary *summary, char address[DASHBOARD_ADDRESS_BYTES]);

/* Prints a few lines on standard error: the report, or why there is none. Call it once the daemon
 * has taken the last frames. */
void summary_print(struct summary *summary);

#endif
