/* Who may ask, and what they may see. */
#ifndef HTTP_SERVER_ACCESS_H
#define HTTP_SERVER_ACCESS_H

#include <microhttpd.h>

#include "daemon/http/routes/routes.h"

struct access {
    char *token;             /* NULL if not set */
    const char *cors_origin; /* likewise */
    bool tls;
    /* Browsers share cookies between the ports of a host, so the name holds the port. */
    char cookie_name[sizeof "millimon_65535"];
    struct bytes cookie_value; /* the token, percent-encoded where a cookie needs that */
};

/* The other end of a connection. */
struct peer {
    bool local; /* on the Unix socket; only then is the uid known */
    uint32_t uid;
};

/* Derives the rest from the token and the origin. */
void access_prepare(struct access *access, const char *port, bool tls);

/* Whether a Host header is localhost or a loopback address, with or without a port. */
bool access_is_loopback_host(const char *host);

/* Whether the peer sees its own jobs only. */
bool access_is_limited(const struct access *access, struct peer peer);

/* Checks the host and the token. False if it filled the reply with a refusal. */
bool access_admit(const struct access *access, struct peer peer, struct MHD_Connection *connection,
                  const struct target *target, const struct route *route, struct reply *reply);

/* True if this is the dashboard's address with token=, and then fills the reply: a cookie, and a
 * redirect that takes the token out of the address bar. */
bool access_sign_in(const struct access *access, const struct query *query, struct reply *reply);

/* True if this is the named origin's preflight, and then fills the reply. */
bool access_preflight(const struct access *access, struct MHD_Connection *connection,
                      const char *method, struct reply *reply);

/* Adds what every reply carries. */
void access_add_headers(const struct access *access, struct MHD_Connection *connection,
                        struct MHD_Response *response);

/* Whether the request comes from the origin of --cors-origin, and so gets headers of its own. */
bool access_is_named_origin(const struct access *access, struct MHD_Connection *connection);

#endif
