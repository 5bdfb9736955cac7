/* Who may ask, and what they may see. */
#ifndef HTTP_SERVER_ACCESS_H
#define HTTP_SERVER_ACCESS_H

#include "daemon/http/routes/routes.h"
#include "daemon/http/server/microhttpd.h"
#include "daemon/http/server/tokens.h"
#include "daemon/peer.h"

struct access {
    struct tokens tokens;
    const char *cors_origin; /* NULL if not set */
    bool tls;
};

/* Who asks. */
struct peer {
    bool local;   /* on the Unix socket */
    uint32_t uid; /* from the kernel or from a token; may be PEER_UNKNOWN */
};

/* Whether a Host header is localhost or a loopback address, with or without a port. */
bool access_is_loopback_host(const char *host);

/* Checks the host or the token, which then says who the peer is. False if it filled the reply with
 * a refusal. */
bool access_admit(const struct access *access, struct peer *peer, struct MHD_Connection *connection,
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
