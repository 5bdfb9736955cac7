/* The CPU time of a job that is in no process's row: that of processes which came and went between
 * two samples. In a script or a build it is nearly all. */
#ifndef CLI_EXPORT_REMAINDER_H
#define CLI_EXPORT_REMAINDER_H

#include "cli/export/source.h"

/* Adds it as a last row to a reply of /threads, if it is 1% or more. Returns the exit status. */
int remainder_add_row(struct source *source, cJSON *threads);

#endif
