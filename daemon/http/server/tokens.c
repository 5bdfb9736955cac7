#include "daemon/http/server/tokens.h"

#include <gnutls/crypto.h>
#include <gnutls/gnutls.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/alloc.h"
#include "common/decimal.h"
#include "daemon/log.h"
#include "daemon/peer.h"

enum { SHA256_BYTES = 32 };

void tokens_prepare(struct tokens *tokens, const char *port)
{
    snprintf(tokens->cookie_name, sizeof tokens->cookie_name, "millimon_%s", port);
    for (const char *at = tokens->own; at && *at; at++) {
        char text[sizeof "%00"] = {*at};
        if (strchr("\"%,;\\", *at))
            snprintf(text, sizeof text, "%%%02X", (unsigned char)*at);
        append_text(&tokens->cookie_value, text);
    }
    bytes_append(&tokens->cookie_value, "", 1);
}

struct user_token tokens_of_user(const struct tokens *tokens, uint32_t uid)
{
    struct user_token token;
    uint8_t signature[SHA256_BYTES];
    size_t size = (size_t)snprintf(token.text, sizeof token.text, "%" PRIu32 ".", uid);
    int error = gnutls_hmac_fast(GNUTLS_MAC_SHA256, tokens->own, strlen(tokens->own), token.text,
                                 size, signature);
    if (error)
        log_fatal("cannot sign a user's token: %s", gnutls_strerror(error));
    for (size_t i = 0; i < TOKENS_DIGITS / 2; i++)
        snprintf(token.text + size + 2 * i, 3, "%02x", signature[i]);
    return token;
}

/* The time taken depends on the guess's length, never on how much of it is right. */
static bool is_token(const char *token, const char *guess)
{
    size_t token_size = strlen(token) + 1, guess_size = strlen(guess) + 1;
    volatile unsigned difference = token_size != guess_size;
    for (size_t i = 0; i < guess_size; i++)
        difference |= (unsigned char)guess[i] ^ (unsigned char)token[i % token_size];
    return difference == 0;
}

uint32_t tokens_identify(const struct tokens *tokens, const char *text)
{
    if (!text || !tokens->own)
        return PEER_UNKNOWN;
    if (is_token(tokens->own, text))
        return 0;
    char *end = NULL;
    uint32_t uid = (uint32_t)strtoul(text, &end, 10);
    return *end == '.' && is_token(tokens_of_user(tokens, uid).text, text) ? uid : PEER_UNKNOWN;
}

static uint32_t find_authorization(const struct tokens *tokens, struct MHD_Connection *connection)
{
    static const char scheme[] = "Bearer ";
    const char *value =
        MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_AUTHORIZATION);
    if (value && strncasecmp(value, scheme, strlen(scheme)) == 0) {
        value += strlen(scheme);
        return tokens_identify(tokens, value + strspn(value, " "));
    }
    char *password = NULL;
    char *user = MHD_basic_auth_get_username_password(connection, &password);
    uint32_t uid = tokens_identify(tokens, password);
    MHD_free(user);
    MHD_free(password);
    return uid;
}

/* `value` runs on to the end of the header. */
static uint32_t identify_cookie(const struct tokens *tokens, const char *value)
{
    bool quoted = *value == '"';
    char *text = alloc_text(value + quoted);
    text[strcspn(text, quoted ? "\"" : ";, \t")] = '\0';
    uint32_t uid =
        is_token((const char *)tokens->cookie_value.data, text) ? 0 : tokens_identify(tokens, text);
    free(text);
    return uid;
}

struct cookie_search {
    const struct tokens *tokens;
    uint32_t uid;
};

/* A browser sends the cookies of every application on the host, and libmicrohttpd 1.0 drops them
 * all if one is malformed. So ours is picked out of the header, whatever stands around it. */
static http_result search_header(void *context, enum MHD_ValueKind kind, const char *name,
                                 const char *value)
{
    (void)kind;
    struct cookie_search *search = context;
    const char *cookie = search->tokens->cookie_name;
    const char *at = strcasecmp(name, MHD_HTTP_HEADER_COOKIE) == 0 ? value : NULL;
    while (search->uid == PEER_UNKNOWN && at && (at = strstr(at, cookie))) {
        at += strlen(cookie);
        if (*at == '=')
            search->uid = identify_cookie(search->tokens, at + 1);
    }
    return MHD_YES;
}

uint32_t tokens_find(const struct tokens *tokens, struct MHD_Connection *connection,
                     const struct target *target)
{
    const struct piece *argument = target_find(target, "token");
    struct cookie_search search = {
        tokens,
        tokens_identify(tokens, argument && !piece_holds_nul(*argument) ? argument->text : NULL)};
    if (search.uid == PEER_UNKNOWN)
        search.uid = find_authorization(tokens, connection);
    if (search.uid == PEER_UNKNOWN)
        MHD_get_connection_values(connection, MHD_HEADER_KIND, search_header, &search);
    return search.uid;
}
