/* The saved reports in some folders, sorted into jobs. */
#ifndef CLI_REPORT_FOLDERS_H
#define CLI_REPORT_FOLDERS_H

#include <stdbool.h>

#include "cli/client/json.h"

/* One daemon's view of one job. The texts belong to the document. */
struct part {
    cJSON *document;
    const char *host, *socket, *user, *key;
    double id, start_ms, until_ms;
};

/* Zero it first. */
struct shelf {
    struct part *parts;
    size_t count, capacity;
    size_t skipped;
};

/* Whether a folder has a file that is named like a saved report. */
bool shelf_has_reports(const char *folder);

/* Reads a file, or a folder with those below it. What cannot be used is named on standard error. */
void shelf_read(struct shelf *shelf, const char *path);

/* Puts the parts of each job side by side. */
void shelf_sort(struct shelf *shelf);

/* After sorting: how many parts, from `first` on, belong to one job. */
size_t shelf_job_length(const struct shelf *shelf, size_t first);

void shelf_free(struct shelf *shelf);

#endif
