#include "cli/client/dashboard.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/client/api.h"
#include "cli/client/daemon.h"
#include "cli/terminal/text.h"

#define TOKEN_QUERY "?token="
#define JOB_FRAGMENT "#job="

/* For a daemon that has no /token. */
static void find_local_token(const char *socket, char token[TOKEN_BYTES])
{
    pid_t pid = 0;
    uid_t uid = 0;
    if (daemon_identify(socket, &pid, &uid) == 0 && uid == geteuid() &&
        token_of_daemon(pid, token) == 0)
        return;
    /* The daemon is another user's, or in another container. */
    char beside[PATHS_SOCKET_BYTES + sizeof TOKEN_SUFFIX];
    snprintf(beside, sizeof beside, "%s" TOKEN_SUFFIX, socket);
    const char *given = getenv("MILLIMON_TOKEN_FILE");
    if (given && given[0])
        token_read(given, token);
    else if (uid == geteuid())
        token_read(beside, token);
}

static int ask_for_token(struct api *api, char token[TOKEN_BYTES])
{
    cJSON *reply = NULL;
    int error = api_get(api, "/token", NULL, &reply);
    const char *given = json_string(reply, "token");
    if (token_is_valid(given))
        snprintf(token, TOKEN_BYTES, "%s", given);
    cJSON_Delete(reply);
    if (error == -ENOENT)
        find_local_token(api->socket, token);
    return error == -ENOENT ? 0 : error;
}

/* A daemon that listens on every address has none of its own to give. */
static void name_host(char address[DASHBOARD_ADDRESS_BYTES])
{
    char *any = strstr(address, "//0.0.0.0:");
    any = any ? any : strstr(address, "//[::]:");
    char host[HOST_NAME_MAX + 1] = "", port[sizeof ":65535"];
    if (!any || gethostname(host, sizeof host - 1) != 0)
        return;
    snprintf(port, sizeof port, "%s", strrchr(any, ':'));
    snprintf(any, (size_t)(address + API_BASE_BYTES - any), "//%s%s", host, port);
}

int dashboard_address(struct api *api, const char *job, char address[DASHBOARD_ADDRESS_BYTES])
{
    _Static_assert(API_BASE_BYTES + 3 * TOKEN_BYTES + 64 < DASHBOARD_ADDRESS_BYTES, "it all fits");
    cJSON *status = NULL;
    int error = api->socket[0] ? api_get(api, "/status", NULL, &status) : 0;
    if (error)
        return error;
    text_fit(address, API_BASE_BYTES, status ? json_string(status, "url") : api->base,
             API_BASE_BYTES);
    cJSON_Delete(status);
    if (!address[0])
        return fail(api->error, -EPROTO, "the daemon does not say where its dashboard is");
    if (api->socket[0])
        name_host(address);
    char token[TOKEN_BYTES];
    memcpy(token, api->token, sizeof token);
    if (api->socket[0] && (error = ask_for_token(api, token)))
        return error;
    char *end = address + strlen(address);
    end = stpcpy(end - (end[-1] == '/'), token[0] ? "/" TOKEN_QUERY : "/");
    for (const char *at = token; *at; at++)
        end +=
            sprintf(end, isalnum((unsigned char)*at) || strchr("-._~", *at) ? "%c" : "%%%02X", *at);
    if (job)
        sprintf(end, JOB_FRAGMENT "%.*s", JSON_DIGITS_BYTES, job);
    return 0;
}

void dashboard_announce(const char *address)
{
    const char *query = strstr(address, TOKEN_QUERY);
    if (!query || isatty(STDERR_FILENO)) {
        fprintf(stderr, "millimon: %s\n", text_safe(address, DASHBOARD_ADDRESS_BYTES).text);
        return;
    }
    const char *fragment = strchrnul(query, '#');
    char bare[DASHBOARD_ADDRESS_BYTES], host[HOST_NAME_MAX + 1] = "";
    snprintf(bare, sizeof bare, "%.*s%s", (int)(query - address), address, fragment);
    gethostname(host, sizeof host - 1);
    fprintf(stderr,
            "millimon: %s\nmillimon: for the address with its token, on %s: millimon url%s%s\n",
            text_safe(bare, DASHBOARD_ADDRESS_BYTES).text, text_safe(host, HOST_NAME_MAX).text,
            *fragment ? " " : "", *fragment ? fragment + strlen(JOB_FRAGMENT) : "");
}
