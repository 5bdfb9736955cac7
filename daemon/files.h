/* The files that the daemon looks for and reads as it starts. A failure is fatal. */
#ifndef DAEMON_FILES_H
#define DAEMON_FILES_H

#include <limits.h>

/* `given` may be NULL. */
void files_state_folder(const char *given, const char *host, char path[PATH_MAX]);

/* Each gives text from malloc. */
void files_read_text(const char *path, char **out);
void files_read_token(const char *path, char **out);

#endif
