#include "cli/client/revoke.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/client/api.h"
#include "cli/client/daemon.h"
#include "common/clock.h"

enum { STOP_TIMEOUT_MS = 15000, RETRY_MS = 5 };

/* A daemon on the same history may have run at another of the user's sockets, and the next one
 * there would bring its token back. */
static void forget_others(const char *socket)
{
    char path[PATHS_SOCKET_BYTES + sizeof TOKEN_SUFFIX];
    snprintf(path, sizeof path, "%s" TOKEN_SUFFIX, socket);
    unlink(path);
    const char *given = getenv("MILLIMON_SOCKET");
    if (given && given[0])
        return;
    paths_user_socket(NULL, path);
    memcpy(path + strlen(path), TOKEN_SUFFIX, sizeof TOKEN_SUFFIX);
    unlink(path);
}

static int stop(struct api *api, pid_t pid)
{
    if (kill(pid, SIGTERM) != 0)
        return fail(api->error, -errno, "cannot stop the daemon: %s", strerror(errno));
    int64_t deadline_ms = clock_now_ms() + STOP_TIMEOUT_MS;
    for (pid_t holder = 0; daemon_identify(api->socket, &holder, &(uid_t){0}) == 0 && holder == pid;
         clock_pause_ms(RETRY_MS))
        if (clock_now_ms() > deadline_ms)
            return fail(api->error, -ETIMEDOUT,
                        "the token works until the daemon, pid %d, has stopped; it has not yet",
                        (int)pid);
    return 0;
}

int revoke_token(struct api *api)
{
    pid_t pid = 0;
    uid_t uid = 0;
    int error = daemon_identify(api->socket, &pid, &uid);
    if (!error)
        error = uid == geteuid() ? token_forget(pid) : -EINVAL;
    if (error == -EINVAL)
        return fail(api->error, error,
                    "the daemon at %s has no token that this user's millimon drew. Whoever runs it "
                    "revokes all of its tokens by putting a new one in its --token-file, which is "
                    "/etc/millimon/token for the system's service, and restarting it",
                    api->socket);
    if (error)
        return fail(api->error, error, "cannot revoke the token: %s", strerror(-error));
    forget_others(api->socket);
    return stop(api, pid);
}
