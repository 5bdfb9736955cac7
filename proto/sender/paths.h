/* Where clients look for the daemon, and the daemon listens. */
#ifndef PROTO_SENDER_PATHS_H
#define PROTO_SENDER_PATHS_H

#define PATHS_SYSTEM_SOCKET "/run/millimon/millimon.sock"
#define PATHS_TMP_PREFIX "/tmp/millimon-" /* a user's folder, without XDG_RUNTIME_DIR */

/* Appended to the ingest socket's path, it names the Unix socket that serves HTTP. */
#define PATHS_HTTP_SUFFIX ".http"

enum { PATHS_SOCKET_BYTES = 108 }; /* sun_path, with its terminator */

/* Writes the path of this user's own socket. Returns 0 or -ENAMETOOLONG. */
int paths_user_socket(char path[PATHS_SOCKET_BYTES]);

#endif
