/* Where clients look for the daemon, and the daemon listens. */
#ifndef PROTO_SENDER_PATHS_H
#define PROTO_SENDER_PATHS_H

#include <stdbool.h>

#define PATHS_SYSTEM_SOCKET "/run/millimon/millimon.sock"
#define PATHS_RUNTIME_VARIABLE "XDG_RUNTIME_DIR"

/* Appended to the ingest socket's path: the Unix socket that serves HTTP, and the daemon's lock. */
#define PATHS_HTTP_SUFFIX ".http"
#define PATHS_LOCK_SUFFIX ".lock"

/* A daemon locks its socket and its state folder, and writes into each lock who it is: its pid,
 * these words if it exits when idle, and after the next words the path of the other. One that finds
 * a lock taken repeats that in its complaint. */
#define PATHS_NOTE_ON_DEMAND ", started on demand"
#define PATHS_NOTE_PARTNER ", with "
#define PATHS_IN_USE " is in use by another millimond"

enum { PATHS_SOCKET_BYTES = 108 }; /* sun_path, with its terminator */

/* Writes the path of this user's own socket: under `runtime`, which is that variable or NULL, if it
 * can be written to at present; else under /tmp. A batch job inherits the variable from another
 * machine, and a logout removes the folder. Returns 0 or -ENAMETOOLONG. */
int paths_user_socket(const char *runtime, char path[PATHS_SOCKET_BYTES]);

/* Whether it is such a path under /tmp, where anyone could have made the folder first. */
bool paths_is_in_tmp(const char *path);

#endif
