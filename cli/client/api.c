#include "cli/client/api.h"

#include <curl/curl.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/client/daemon.h"
#include "common/alloc.h"
#include "common/decimal.h"

enum { TIMEOUT_MS = 15000, CONNECT_TIMEOUT_MS = 5000, REPLY_MAX_BYTES = 256 << 20 };

static size_t collect(char *data, size_t size, size_t count, void *body)
{
    return ftell(body) < REPLY_MAX_BYTES ? fwrite(data, size, count, body) : 0;
}

static int open_handle(struct api *api)
{
    *api = (struct api){.curl = curl_easy_init(), .timeout_ms = TIMEOUT_MS};
    if (!api->curl)
        return fail(api->error, -ENOMEM, "cannot set up libcurl");
    curl_easy_setopt(api->curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(api->curl, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT_MS);
    curl_easy_setopt(api->curl, CURLOPT_USERAGENT, "millimon/" MILLIMON_VERSION_STRING);
    curl_easy_setopt(api->curl, CURLOPT_WRITEFUNCTION, collect);
    return 0;
}

int api_open_socket(struct api *api, const char *socket)
{
    int error = open_handle(api);
    if (error)
        return error;
    char path[PATHS_SOCKET_BYTES + sizeof PATHS_HTTP_SUFFIX];
    snprintf(api->socket, sizeof api->socket, "%s", socket);
    snprintf(api->base, sizeof api->base, "http://localhost");
    snprintf(path, sizeof path, "%s" PATHS_HTTP_SUFFIX, api->socket);
    curl_easy_setopt(api->curl, CURLOPT_PROXY, "");
    /* Without this option the requests would go to port 80. */
    if (curl_easy_setopt(api->curl, CURLOPT_UNIX_SOCKET_PATH, path) != CURLE_OK)
        return fail(api->error, -ENOTSUP, "this libcurl cannot use Unix sockets; give --url");
    return 0;
}

/* `query` starts at the question mark, if there is one. */
static int take_token(struct api *api, const char *query)
{
    for (; *query == '?' || *query == '&'; query += 1 + strcspn(query + 1, "&#")) {
        if (strncmp(query + 1, "token=", 6) != 0)
            continue;
        int length = (int)strcspn(query + 7, "&#");
        char *token = length ? curl_easy_unescape(api->curl, query + 7, length, NULL) : NULL;
        if (token && token_is_valid(token))
            snprintf(api->token, sizeof api->token, "%s", token);
        curl_free(token);
        return api->token[0] ? 0 : fail(api->error, -EINVAL, "the URL's token= is not a token");
    }
    const char *path = getenv("MILLIMON_TOKEN_FILE");
    int error = path && path[0] ? token_read(path, api->token) : 0;
    if (error)
        return fail(api->error, -EACCES, "cannot use MILLIMON_TOKEN_FILE, %s: %s", path,
                    error == -EINVAL ? "it must hold one token, without spaces" : strerror(-error));
    return 0;
}

int api_open_url(struct api *api, const char *url)
{
    int error = open_handle(api);
    if (error)
        return error;
    size_t query = strcspn(url, "?#");
    size_t length = query;
    while (length > 0 && url[length - 1] == '/')
        length--;
    snprintf(api->base, sizeof api->base, "%.*s", (int)length, url);
    if (length >= sizeof api->base ||
        (strncmp(api->base, "http://", 7) != 0 && strncmp(api->base, "https://", 8) != 0))
        return fail(api->error, -EINVAL, "--url takes an address such as http://node7:6455");
    error = take_token(api, url + query);
    if (api->token[0]) {
        curl_easy_setopt(api->curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(api->curl, CURLOPT_XOAUTH2_BEARER, api->token);
    }
    /* A proxy has another loopback than ours, and would see the token. */
    if (!getenv("no_proxy") && !getenv("NO_PROXY"))
        curl_easy_setopt(api->curl, CURLOPT_NOPROXY, "localhost,127.0.0.1,::1");
    const char *authorities = getenv("CURL_CA_BUNDLE");
    if (authorities && authorities[0])
        curl_easy_setopt(api->curl, CURLOPT_CAINFO, authorities);
    return error;
}

int api_open(struct api *api, const char *url)
{
    if (url)
        return api_open_url(api, url);
    *api = (struct api){0};
    struct daemon_address address;
    int error = daemon_ensure(&address, DAEMON_TO_ASK);
    return error ? fail(api->error, error, "%s", address.error)
                 : api_open_socket(api, address.socket);
}

void api_close(struct api *api)
{
    curl_easy_cleanup(api->curl);
    api->curl = NULL;
}

static CURLcode set_url(struct api *api, const char *route, const char *const *query)
{
    struct bytes url = {0};
    append_text(&url, api->base);
    append_text(&url, route);
    for (const char *separator = "?"; query && query[0]; query += 2) {
        if (!query[1])
            continue;
        char *value = alloc_checked(curl_easy_escape(api->curl, query[1], 0));
        append_format(&url, "%s%s=%s", separator, query[0], value);
        curl_free(value);
        separator = "&";
    }
    bytes_append(&url, "", 1);
    CURLcode code = curl_easy_setopt(api->curl, CURLOPT_URL, url.data);
    bytes_free(&url);
    return code;
}

static const char *place(const struct api *api)
{
    return api->socket[0] ? api->socket : api->base;
}

static int transfer(struct api *api, FILE *body)
{
    char detail[CURL_ERROR_SIZE] = "";
    curl_easy_setopt(api->curl, CURLOPT_ERRORBUFFER, detail);
    curl_easy_setopt(api->curl, CURLOPT_WRITEDATA, body);
    curl_easy_setopt(api->curl, CURLOPT_TIMEOUT_MS, api->timeout_ms > 0 ? api->timeout_ms : 1L);
    CURLcode code = curl_easy_perform(api->curl);
    curl_easy_setopt(api->curl, CURLOPT_ERRORBUFFER, NULL);
    curl_easy_getinfo(api->curl, CURLINFO_RESPONSE_CODE, &api->status);
    switch (code) {
    case CURLE_OK:
        return 0;
    case CURLE_OPERATION_TIMEDOUT:
        return fail(api->error, -ETIMEDOUT, "the daemon at %s does not answer; is it stopped?",
                    place(api));
    case CURLE_COULDNT_CONNECT:
        return fail(api->error, -ECONNREFUSED, "cannot connect to a daemon at %s", place(api));
    case CURLE_WRITE_ERROR:
        return fail(api->error, -EFBIG, "the reply from %s is too large", place(api));
    default:
        return fail(api->error, -EIO, "cannot ask %s: %s", place(api),
                    detail[0] ? detail : curl_easy_strerror(code));
    }
}

/* For a reply that is not what was asked for. Takes it; it is NULL if it was not JSON. */
static int explain(struct api *api, const char *route, cJSON *reply)
{
    long status = api->status;
    const char *cause = json_string(reply, "error");
    int error = status == 404 ? -ENOENT : status == 400 ? -EINVAL : -EIO;
    if (status == 401)
        error =
            fail(api->error, -EACCES, "%s %s; add ?token=... to --url, or set MILLIMON_TOKEN_FILE",
                 place(api), api->token[0] ? "refused the token" : "needs a token");
    else if (!cause[0])
        error = fail(api->error, -EPROTO,
                     "%s does not look like millimond: %s gave status %ld and no %s", place(api),
                     route, status, status == 200 ? "JSON" : "explanation");
    else
        fail(api->error, error, "%s", cause);
    cJSON_Delete(reply);
    return error;
}

int api_get_text(struct api *api, const char *route, const char *const *query, char **text)
{
    char *reply = NULL;
    size_t size = 0;
    FILE *body = set_url(api, route, query) == CURLE_OK ? open_memstream(&reply, &size) : NULL;
    int error = body ? transfer(api, body) : 0;
    if ((!body || fclose(body) != 0) && !error)
        error = fail(api->error, -ENOMEM, "out of memory");
    else if (!error && (api->status != 200 || strlen(reply) != size))
        error = explain(api, route, json_parse(reply, size));
    free(error ? reply : NULL);
    *text = error ? NULL : reply;
    return error;
}

int api_get(struct api *api, const char *route, const char *const *query, cJSON **reply)
{
    char *text = NULL;
    int error = api_get_text(api, route, query, &text);
    cJSON *parsed = text ? json_parse(text, strlen(text)) : NULL;
    free(text);
    *reply = cJSON_IsObject(parsed) ? parsed : NULL;
    return error || *reply ? error : explain(api, route, parsed);
}
