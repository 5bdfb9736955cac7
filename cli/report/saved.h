/* The file that --output keeps: the reply of /kept, with "format", "version", "saved_ms",
 * "socket" and "writer" before its keys. docs/cluster.md describes it. */
#ifndef CLI_REPORT_SAVED_H
#define CLI_REPORT_SAVED_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "cli/terminal/format.h"

#define SAVED_PREFIX "millimon-"
#define SAVED_SUFFIX ".json"
#define SAVED_NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"

/* One daemon's view of one job. */
struct saved {
    struct job *job;
    char *socket;
    double saved_ms;
};

/* Creates the folder if need be, and replaces the file in one step. `interval_ms` is the time to
 * the next save, or 0 if none is to follow. `asked_ms` dates the reply. Returns the size, or a
 * negative errno. */
ssize_t saved_write(const char *folder, const char *name, const char *socket, int64_t interval_ms,
                    int64_t asked_ms, const char *reply);

/* False comes with a cause. So does true, if a part of the file had to be left out. */
bool saved_read(struct saved *saved, const char *path, struct figure *cause);
void saved_free(struct saved *saved);

/* Whether the first release's `run` added an ending that its daemon did not live to see. */
bool saved_outlived_daemon(const struct saved *saved);

#endif
