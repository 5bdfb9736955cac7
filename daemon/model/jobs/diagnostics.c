#include "daemon/model/jobs/diagnostics.h"

#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"

static size_t find(const struct notices *notices, const char *topic)
{
    size_t index = 0;
    while (index < notices->count && strcmp(notices->list[index].topic, topic) != 0)
        index++;
    return index;
}

bool notices_set(struct notices *notices, const char *topic, const char *message)
{
    size_t index = find(notices, topic);
    if (index == FRAME_MAX_NOTICES)
        return false;
    notices->list = alloc_extend(notices->list, &notices->count, index + 1, sizeof *notices->list);
    struct notice *notice = &notices->list[index];
    free(notice->topic);
    free(notice->message);
    notice->topic = alloc_text(topic);
    notice->message = alloc_text(message);
    notices->changed = true;
    return true;
}

const char *notices_get(const struct notices *notices, const char *topic)
{
    size_t index = find(notices, topic);
    return index < notices->count ? notices->list[index].message : NULL;
}

void notices_free(struct notices *notices)
{
    for (size_t i = 0; i < notices->count; i++) {
        free(notices->list[i].topic);
        free(notices->list[i].message);
    }
    free(notices->list);
}

void notices_save(struct notices *notices, enum save_scope scope, struct bytes *out)
{
    size_t count = scope == SAVE_CHANGES && !notices->changed ? 0 : notices->count;
    bytes_put(out, count);
    for (size_t i = 0; i < count; i++) {
        bytes_put_text(out, notices->list[i].topic);
        bytes_put_text(out, notices->list[i].message);
    }
    notices->changed = false;
}

void notices_restore(struct notices *notices, struct reader *in)
{
    size_t count = reader_bounded(in, FRAME_MAX_NOTICES);
    notices->list = alloc_extend(notices->list, &notices->count, count, sizeof *notices->list);
    for (size_t i = 0; i < count; i++) {
        reader_text(in, &notices->list[i].topic);
        reader_text(in, &notices->list[i].message);
    }
}
