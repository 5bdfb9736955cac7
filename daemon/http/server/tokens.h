/* The daemon's token, the users' tokens that follow from it, and the ways of sending them. */
#ifndef HTTP_SERVER_TOKENS_H
#define HTTP_SERVER_TOKENS_H

#include "common/bytes.h"
#include "daemon/http/encode/target.h"
#include "daemon/http/server/microhttpd.h"

struct tokens {
    char *own; /* the daemon's; NULL if it has none */
    /* Browsers share cookies between the ports of a host, so the name holds the port. */
    char cookie_name[sizeof "millimon_65535"];
    struct bytes cookie_value; /* the daemon's token, percent-encoded where a cookie needs that */
};

enum { TOKENS_DIGITS = 32 };

struct user_token {
    char text[sizeof "4294967295." + TOKENS_DIGITS];
};

/* Derives the rest from the daemon's token. */
void tokens_prepare(struct tokens *tokens, const char *port);

/* The uid, and a signature of it by the daemon's token. So nothing is stored, and replacing the
 * daemon's token revokes them all. */
struct user_token tokens_of_user(const struct tokens *tokens, uint32_t uid);

/* Whose token the text is: 0 for the daemon's, PEER_UNKNOWN for nobody's or NULL. */
uint32_t tokens_identify(const struct tokens *tokens, const char *text);

/* The same for the first good one in the request: token=, Authorization, and then the cookie. */
uint32_t tokens_find(const struct tokens *tokens, struct MHD_Connection *connection,
                     const struct target *target);

#endif
