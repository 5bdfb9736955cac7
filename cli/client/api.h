/* The daemon's HTTP interface. Calls return 0, or a negative errno with the cause in `error`. */
#ifndef CLI_CLIENT_API_H
#define CLI_CLIENT_API_H

#include "cli/client/json.h"
#include "cli/client/token.h"
#include "cli/terminal/complain.h"
#include "proto/sender/paths.h"

enum { API_BASE_BYTES = 512 };

struct api {
    void *curl;
    long status;                     /* of the last reply */
    char socket[PATHS_SOCKET_BYTES]; /* the one for frames; empty with a URL */
    char base[API_BASE_BYTES];       /* no token, and no slash at the end */
    char token[TOKEN_BYTES];         /* sent to a URL; may be empty */
    long timeout_ms;                 /* for each request; the caller may change it */
    char error[CAUSE_BYTES];         /* may hold a server's text */
};

/* None of these connects yet. Each needs api_close, even after a failure. */
int api_open_socket(struct api *api, const char *socket);
/* The token is the URL's token=, else in MILLIMON_TOKEN_FILE. -EINVAL: the URL is malformed. */
int api_open_url(struct api *api, const char *url);
/* The URL if there is one; else this machine's daemon, started if need be. */
int api_open(struct api *api, const char *url);

void api_close(struct api *api);

/* `query` is names and values in turn, then NULL; a pair whose value is NULL is left out. The
 * caller deletes the reply, which is an object. -ENOENT is a 404, -EINVAL a 400, -EACCES a 401,
 * -ECONNREFUSED no daemon, and -ETIMEDOUT no answer. */
int api_get(struct api *api, const char *route, const char *const *query, cJSON **reply);

/* The same for any reply that is text, as it came. The caller frees it. */
int api_get_text(struct api *api, const char *route, const char *const *query, char **text);

#define API_QUERY(...) ((const char *const[]){__VA_ARGS__, NULL})

#endif
