#include "proto/sender/paths.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define TMP_PREFIX "/tmp/millimon-"

int paths_user_socket(const char *runtime, char path[PATHS_SOCKET_BYTES])
{
    int length = runtime && runtime[0] == '/' && access(runtime, W_OK | X_OK) == 0
                     ? snprintf(path, PATHS_SOCKET_BYTES, "%s/millimon/millimon.sock", runtime)
                     : snprintf(path, PATHS_SOCKET_BYTES, TMP_PREFIX "%u/millimon.sock", geteuid());
    return length < PATHS_SOCKET_BYTES ? 0 : -ENAMETOOLONG;
}

bool paths_is_in_tmp(const char *path)
{
    if (strncmp(path, TMP_PREFIX, strlen(TMP_PREFIX)) != 0)
        return false;
    path += strlen(TMP_PREFIX);
    return path[strspn(path, "0123456789")] == '/';
}
