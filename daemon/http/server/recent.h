/* Responses that were just sent, for those who ask the same. Pages that send `Cache-Control:
 * max-age=1` share them for a second. */
#ifndef HTTP_SERVER_RECENT_H
#define HTTP_SERVER_RECENT_H

#include <microhttpd.h>

#include "daemon/model/jobs/model.h"

#define RECENT_CACHE_CONTROL "max-age=1"

enum { RECENT_SLOTS = 64 };

/* A question, and when it was asked. */
struct recent_key {
    char *target; /* undecoded, from malloc; NULL: the response is not to be shared */
    int64_t asked_ms;
    /* A start or an end makes every response stale: a page reads an ended job only once. */
    uint64_t next_job_id, running_processes;
};

struct recent {
    struct recent_slot {
        struct recent_key key;
        struct MHD_Response *response;
    } slots[RECENT_SLOTS];
};

/* Completes a key that has its question. */
void recent_stamp(struct recent_key *key, const struct model *model, int64_t now_ms);

/* NULL if there is none that is fresh. It stays the cache's. */
struct MHD_Response *recent_get(const struct recent *recent, const struct recent_key *key);

/* Takes the response, and keeps it and the key's target if its body is small. */
void recent_put(struct recent *recent, struct recent_key *key, struct MHD_Response *response,
                size_t body_bytes);

/* Leaves it empty, for further use. */
void recent_free(struct recent *recent);

#endif
