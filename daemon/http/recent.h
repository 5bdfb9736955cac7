/* Replies that were just given. Many pages that watch one job ask the same questions, and those
 * that send `Cache-Control: max-age=1` share the answers. */
#ifndef HTTP_RECENT_H
#define HTTP_RECENT_H

#include "daemon/http/reply.h"
#include "daemon/model/model.h"

#define RECENT_CACHE_CONTROL "max-age=1"

enum { RECENT_SLOTS = 64 };

struct recent {
    struct recent_slot {
        char *target; /* NULL: empty */
        int64_t made_ms;
        /* A start or an end makes every reply stale: a page reads an ended job only once. */
        uint64_t next_job_id, running_processes;
        struct reply reply;
    } slots[RECENT_SLOTS];
};

/* Fills an empty reply, if this target was answered within the last second. */
bool recent_get(const struct recent *recent, const struct model *model, const char *target,
                int64_t now_ms, struct reply *out);

/* Copies the reply, if it is a success and small. */
void recent_put(struct recent *recent, const struct model *model, const char *target,
                int64_t now_ms, const struct reply *reply);

void recent_free(struct recent *recent);

#endif
