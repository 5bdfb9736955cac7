/* The files that the daemon claims and reads as it starts. Each call logs the cause of a failure.
 */
#ifndef DAEMON_FILES_H
#define DAEMON_FILES_H

#include <limits.h>
#include <stdbool.h>

/* Creates a folder and its parents, for this user alone. */
bool files_make_folder(const char *path);

/* Locks `stem` + `suffix` until the process ends. `what` names the thing that the lock guards. */
bool files_lock(const char *stem, const char *suffix, const char *what);

/* Creates and locks the state folder. `given` may be NULL. */
bool files_claim_state(const char *given, const char *host, char path[PATH_MAX]);

/* Each gives malloc'ed text in *out, or NULL if `path` is NULL. */
bool files_read_text(const char *path, char **out);
bool files_read_token(const char *path, char **out);

#endif
