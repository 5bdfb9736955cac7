#include "daemon/http/server/recent.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum { FRESH_MS = 1000, MAX_BODY_BYTES = 64 << 10 };

static size_t place_of(const struct recent_key *key)
{
    return XXH3_64bits(key->target, strlen(key->target)) % RECENT_SLOTS;
}

void recent_stamp(struct recent_key *key, const struct model *model, int64_t now_ms)
{
    key->asked_ms = now_ms;
    key->next_job_id = model->next_job_id;
    key->running_processes = model->running_processes;
}

struct MHD_Response *recent_get(const struct recent *recent, const struct recent_key *key)
{
    const struct recent_slot *slot = &recent->slots[place_of(key)];
    const struct recent_key *held = &slot->key;
    bool fresh = held->target && key->asked_ms - held->asked_ms < FRESH_MS &&
                 held->next_job_id == key->next_job_id &&
                 held->running_processes == key->running_processes &&
                 strcmp(held->target, key->target) == 0;
    return fresh ? slot->response : NULL;
}

static void clear(struct recent_slot *slot)
{
    free(slot->key.target);
    if (slot->response)
        MHD_destroy_response(slot->response);
    *slot = (struct recent_slot){0};
}

void recent_put(struct recent *recent, struct recent_key *key, struct MHD_Response *response,
                size_t body_bytes)
{
    if (body_bytes > MAX_BODY_BYTES) {
        MHD_destroy_response(response);
        return;
    }
    struct recent_slot *slot = &recent->slots[place_of(key)];
    clear(slot);
    *slot = (struct recent_slot){*key, response};
    key->target = NULL;
}

void recent_free(struct recent *recent)
{
    for (size_t i = 0; i < RECENT_SLOTS; i++)
        clear(&recent->slots[i]);
}
