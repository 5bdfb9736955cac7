#include "proto/sender/paths.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int paths_user_socket(char path[PATHS_SOCKET_BYTES])
{
    const char *runtime = secure_getenv("XDG_RUNTIME_DIR");
    int length =
        runtime && runtime[0] == '/'
            ? snprintf(path, PATHS_SOCKET_BYTES, "%s/millimon/millimon.sock", runtime)
            : snprintf(path, PATHS_SOCKET_BYTES, PATHS_TMP_PREFIX "%u/millimon.sock", geteuid());
    return length < PATHS_SOCKET_BYTES ? 0 : -ENAMETOOLONG;
}
