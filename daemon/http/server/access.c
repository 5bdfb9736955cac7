#include "daemon/http/server/access.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "common/decimal.h"

#define EXPOSED_HEADERS                                                                            \
    "Millimon-Format, Millimon-Source, Millimon-Start-Ms, Millimon-Next-Ms, Millimon-Now-Ms, "     \
    "Millimon-Bin-Ms, Millimon-Threads, Millimon-Late-S, Millimon-Ended, Millimon-Next"

enum { COOKIE_MAX_BYTES = 4096 }; /* as in browsers; the longest token fits, even encoded */

bool access_is_loopback_host(const char *host)
{
    bool bracketed = *host == '[';
    const char *start = host + bracketed;
    size_t length = strcspn(start, bracketed ? "]" : ":");
    char name[INET6_ADDRSTRLEN] = "";
    if (length >= sizeof name || (bracketed && start[length] != ']'))
        return false;
    const char *port = start + length + bracketed;
    if (*port && (*port != ':' || port[1 + strspn(port + 1, "0123456789")]))
        return false;
    memcpy(name, start, length);
    struct in6_addr address;
    if (inet_pton(bracketed ? AF_INET6 : AF_INET, name, &address) != 1)
        return !bracketed && strcasecmp(name, "localhost") == 0;
    if (!bracketed)
        return address.s6_addr[0] == IN_LOOPBACKNET;
    return IN6_IS_ADDR_LOOPBACK(&address) ||
           (IN6_IS_ADDR_V4MAPPED(&address) && address.s6_addr[12] == IN_LOOPBACKNET);
}

bool access_is_limited(const struct access *access, struct peer peer)
{
    return access->token && peer.local && peer.uid != 0 && peer.uid != geteuid();
}

static const char *header(struct MHD_Connection *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

/* The time taken depends on the guess's length, never on how much of it is right. */
static bool is_token(const char *token, const char *guess)
{
    if (!guess)
        return false;
    size_t token_size = strlen(token) + 1, guess_size = strlen(guess) + 1;
    volatile unsigned difference = token_size != guess_size;
    for (size_t i = 0; i < guess_size; i++)
        difference |= (unsigned char)guess[i] ^ (unsigned char)token[i % token_size];
    return difference == 0;
}

static bool has_bearer(const char *token, struct MHD_Connection *connection)
{
    static const char scheme[] = "Bearer ";
    const char *value = header(connection, MHD_HTTP_HEADER_AUTHORIZATION);
    if (!value || strncasecmp(value, scheme, strlen(scheme)) != 0)
        return false;
    value += strlen(scheme);
    return is_token(token, value + strspn(value, " "));
}

static bool has_password(const char *token, struct MHD_Connection *connection)
{
    char *password = NULL;
    char *user = MHD_basic_auth_get_username_password(connection, &password);
    bool right = user && is_token(token, password);
    MHD_free(user);
    MHD_free(password);
    return right;
}

void access_prepare(struct access *access, const char *port, bool tls)
{
    access->tls = tls;
    snprintf(access->cookie_name, sizeof access->cookie_name, "millimon_%s", port);
    for (const char *at = access->token; at && *at; at++) {
        char text[sizeof "%00"] = {*at};
        if (strchr("\"%,;\\", *at))
            snprintf(text, sizeof text, "%%%02X", (unsigned char)*at);
        append_text(&access->cookie_value, text);
    }
    bytes_append(&access->cookie_value, "", 1);
}

static bool has_token(const struct access *access, struct MHD_Connection *connection,
                      const struct target *target)
{
    const struct piece *argument = target_find(target, "token");
    const char *cookie =
        MHD_lookup_connection_value(connection, MHD_COOKIE_KIND, access->cookie_name);
    return has_bearer(access->token, connection) || has_password(access->token, connection) ||
           is_token((const char *)access->cookie_value.data, cookie) ||
           is_token(access->token, cookie) ||
           (argument && !piece_holds_nul(*argument) && is_token(access->token, argument->text));
}

bool access_admit(const struct access *access, struct peer peer, struct MHD_Connection *connection,
                  const struct target *target, const struct route *route, struct reply *reply)
{
    if (peer.local)
        return true;
    if (!access->token) {
        /* A page can point its own name at loopback, but a browser still sends that name. */
        const char *host = header(connection, MHD_HTTP_HEADER_HOST);
        if (!host || access_is_loopback_host(host))
            return true;
        reply_error(reply, STATUS_BAD_REQUEST,
                    "the Host header must be localhost or a loopback address; "
                    "other names need a daemon with --token-file");
        return false;
    }
    if ((route && route->is_public) || has_token(access, connection, target))
        return true;
    reply_error(reply, STATUS_UNAUTHORIZED,
                "the token is missing or wrong; send it as 'Authorization: Bearer TOKEN', "
                "as the Basic password, or as token=");
    reply_header(reply, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Basic realm=\"Millimon\"");
    return false;
}

bool access_sign_in(const struct access *access, const struct query *query, struct reply *reply)
{
    if (!query->token || strcmp(query->path, "/") != 0)
        return false;
    /* The caller may have been admitted without knowing the token, and must not learn it here. */
    if (access->token && is_token(access->token, query->token)) {
        char cookie[COOKIE_MAX_BYTES];
        /* With no Path, it holds for the prefix under which the browser sees the daemon. */
        snprintf(cookie, sizeof cookie, "%s=%s; HttpOnly; SameSite=Strict%s", access->cookie_name,
                 access->cookie_value.data, access->tls ? "; Secure" : "");
        reply_header(reply, MHD_HTTP_HEADER_SET_COOKIE, cookie);
    }
    reply->status = STATUS_SEE_OTHER;
    reply_header(reply, MHD_HTTP_HEADER_LOCATION, "./"); /* browsers keep the fragment */
    return true;
}

bool access_is_named_origin(const struct access *access, struct MHD_Connection *connection)
{
    const char *origin = access->cors_origin ? header(connection, "Origin") : NULL;
    return origin && strcmp(origin, access->cors_origin) == 0;
}

bool access_preflight(const struct access *access, struct MHD_Connection *connection,
                      const char *method, struct reply *reply)
{
    if (strcmp(method, MHD_HTTP_METHOD_OPTIONS) != 0 || !access_is_named_origin(access, connection))
        return false;
    reply->status = STATUS_NO_CONTENT;
    reply_header(reply, "Access-Control-Allow-Methods", "GET, HEAD");
    reply_header(reply, "Access-Control-Allow-Headers", "Authorization, Last-Event-ID");
    reply_header(reply, "Access-Control-Max-Age", "600");
    return true;
}

void access_add_headers(const struct access *access, struct MHD_Connection *connection,
                        struct MHD_Response *response)
{
    MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    if (access->cors_origin)
        MHD_add_response_header(response, MHD_HTTP_HEADER_VARY, "Origin");
    if (access_is_named_origin(access, connection)) {
        MHD_add_response_header(response, "Access-Control-Allow-Origin", access->cors_origin);
        MHD_add_response_header(response, "Access-Control-Expose-Headers", EXPOSED_HEADERS);
    }
}
