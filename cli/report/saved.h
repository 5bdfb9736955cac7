/* The file that --output keeps: the document of job_fetch, with "format", "version", "saved_ms" and
 * "socket" beside its parts. docs/cluster.md describes it. */
#ifndef CLI_REPORT_SAVED_H
#define CLI_REPORT_SAVED_H

#include <stdint.h>
#include <sys/types.h>

#include "cli/client/json.h"
#include "cli/terminal/format.h"

#define SAVED_PREFIX "millimon-"
#define SAVED_SUFFIX ".json"
#define SAVED_NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"

/* Adds those keys, and folds the unremarkable processes of a large job into one entry. */
void saved_prepare(cJSON *document, const char *socket, int64_t now_ms);

/* Records an end that the daemon did not live to see. */
void saved_add_ending(cJSON *document, pid_t root, int wait_status, int64_t now_ms);

/* Creates the folder if need be, and replaces the file in one step. Returns 0 or a negative errno.
 */
int saved_write(const char *folder, const char *name, const cJSON *document);

/* The caller deletes the result. NULL comes with a cause. */
cJSON *saved_read(const char *path, struct figure *cause);

#endif
