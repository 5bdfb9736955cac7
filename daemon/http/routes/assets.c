/* /, and every other embedded file. */
#include "daemon/web/assets.h"

#include <string.h>

#include "daemon/http/routes/routes.h"

#define POLICY                                                                                     \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "                    \
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "            \
    "require-trusted-types-for 'script'"

const struct asset *asset_find(const char *path)
{
    for (size_t i = 0; i < asset_count; i++) {
        if (strcmp(path, assets[i].path) == 0)
            return &assets[i];
    }
    return NULL;
}

int answer_asset(const struct question *question, struct reply *reply)
{
    const struct asset *asset = asset_find(question->query->path);
    reply_header(reply, "Content-Security-Policy", POLICY);
    reply_header(reply, "Referrer-Policy", "no-referrer");
    bytes_append(&reply->body, asset->data, asset->size);
    return reply_body(reply, asset->type);
}
