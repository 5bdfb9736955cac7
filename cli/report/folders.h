/* The kept reports in some folders, sorted into jobs. */
#ifndef CLI_REPORT_FOLDERS_H
#define CLI_REPORT_FOLDERS_H

#include "cli/report/saved.h"

struct folders {
    struct saved *nodes;
    size_t count;
    size_t skipped; /* files */
};

/* Whether a folder has a file that is named like a kept report. */
bool folders_have_reports(const char *folder);

/* Reads files, and folders with those below them, up to a NULL. What cannot be used is named on
 * standard error. The nodes of each job come to lie side by side. */
struct folders folders_read(char *const *paths);

/* Merges the job whose nodes start at *next, and moves that past them. Destroy the job before the
 * folders are freed. */
struct job *folders_next_job(const struct folders *folders, size_t *next);

void folders_free(struct folders *folders);

#endif
