/* The parts of `top`: how a job looks, and the terminal. */
#ifndef CLI_TOP_TOP_H
#define CLI_TOP_TOP_H

#include <stdio.h>

#include "cli/client/json.h"

/* Writes lines that are safe for a terminal. Those that do not start with a space are headings. In
 * a small space there may be too many, or too long ones. The document is as job_fetch gives it,
 * with "summary" and "threads". */
void top_draw(FILE *out, const cJSON *document, int columns, int rows);

/* Takes over the terminal until the user quits. Returns the exit status. */
int top_show(const char *url, const char *job, int interval_ms);

#endif
