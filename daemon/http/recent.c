#include "daemon/http/recent.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "daemon/model/alloc.h"

enum { FRESH_MS = 1000, MAX_BODY_BYTES = 64 << 10 };

static size_t place_of(const char *target)
{
    return XXH3_64bits(target, strlen(target)) % RECENT_SLOTS;
}

static void copy_reply(struct reply *to, const struct reply *from)
{
    bytes_append(&to->body, from->body.data, from->body.size);
    bytes_append(&to->headers, from->headers.data, from->headers.size);
    reply_body(to, from->type);
}

bool recent_get(const struct recent *recent, const struct model *model, const char *target,
                int64_t now_ms, struct reply *out)
{
    const struct recent_slot *slot = &recent->slots[place_of(target)];
    bool fresh = slot->target && now_ms - slot->made_ms < FRESH_MS &&
                 slot->next_job_id == model->next_job_id &&
                 slot->running_processes == model->running_processes &&
                 strcmp(slot->target, target) == 0;
    if (fresh)
        copy_reply(out, &slot->reply);
    return fresh;
}

static void clear(struct recent_slot *slot)
{
    free(slot->target);
    reply_free(&slot->reply);
}

void recent_put(struct recent *recent, const struct model *model, const char *target,
                int64_t now_ms, const struct reply *reply)
{
    if (reply->status != STATUS_OK || reply->body.size > MAX_BODY_BYTES)
        return;
    struct recent_slot *slot = &recent->slots[place_of(target)];
    clear(slot);
    *slot = (struct recent_slot){
        alloc_text(target), now_ms, model->next_job_id, model->running_processes, {0}};
    copy_reply(&slot->reply, reply);
}

void recent_free(struct recent *recent)
{
    for (size_t i = 0; i < RECENT_SLOTS; i++)
        clear(&recent->slots[i]);
}
