/* The files that the daemon claims and reads as it starts. A failure is fatal. */
#ifndef DAEMON_FILES_H
#define DAEMON_FILES_H

#include <limits.h>

/* Creates a folder and its parents, for this user alone. */
void files_make_folder(const char *path);

/* Locks `stem` + `suffix` until the process ends. `what` names the thing that the lock guards. */
void files_lock(const char *stem, const char *suffix, const char *what);

/* Creates and locks the state folder. `given` may be NULL. */
void files_claim_state(const char *given, const char *host, char path[PATH_MAX]);

/* Each gives text from malloc. */
void files_read_text(const char *path, char **out);
void files_read_token(const char *path, char **out);

#endif
