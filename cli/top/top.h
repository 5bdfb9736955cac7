/* The parts of `top`: what it knows, how that looks, and the terminal. */
#ifndef CLI_TOP_TOP_H
#define CLI_TOP_TOP_H

#include <stdio.h>

#include "cli/client/api.h"

struct top {
    struct api api;
    const char *job; /* as the user gave it, or NULL */
    int interval_ms;
    cJSON *document; /* as job_fetch gives it, with "summary" and "threads"; the last good one */
    int error;       /* of the latest refresh; the cause is in api.error */
};

/* Stays with a job while it runs, then moves on to a newer one that fits. */
void top_refresh(struct top *top);

/* Writes lines that are safe for a terminal. Those that do not start with a space are headings. In
 * a small space there may be too many, or too long ones. */
void top_draw(FILE *out, const cJSON *document, int columns, int rows);

/* Takes over the terminal until the user quits. Returns the exit status. */
int top_show(struct top *top);

#endif
