#include "daemon/model/jobs/parts/diagnostics.h"

#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "proto/frames/frame.h"

/* Room for the topics of several nodes, and for those that the model adds. */
enum { MOST_TOPICS = 4 * FRAME_MAX_NOTICES };

static size_t find(const struct diagnostics *diagnostics, const char *topic)
{
    size_t index = 0;
    while (index < diagnostics->count && strcmp(diagnostics->list[index].topic, topic) != 0)
        index++;
    return index;
}

bool diagnostics_set(struct diagnostics *diagnostics, const char *topic, const char *message)
{
    size_t index = find(diagnostics, topic);
    if (index == MOST_TOPICS)
        return false;
    diagnostics->list =
        alloc_extend(diagnostics->list, &diagnostics->count, index + 1, sizeof *diagnostics->list);
    struct diagnostic *diagnostic = &diagnostics->list[index];
    free(diagnostic->topic);
    free(diagnostic->message);
    diagnostic->topic = alloc_text(topic);
    diagnostic->message = alloc_text(message);
    diagnostics->changed = true;
    return true;
}

const char *diagnostics_get(const struct diagnostics *diagnostics, const char *topic)
{
    size_t index = find(diagnostics, topic);
    return index < diagnostics->count ? diagnostics->list[index].message : NULL;
}

static void release(void *part)
{
    struct diagnostics *diagnostics = part;
    for (size_t i = 0; i < diagnostics->count; i++) {
        free(diagnostics->list[i].topic);
        free(diagnostics->list[i].message);
    }
    free(diagnostics->list);
}

static const struct field fields[] = {FIELD(struct diagnostic, topic, .is_required = true),
                                      FIELD(struct diagnostic, message, .is_required = true),
                                      {0}};

static void save(void *part, struct saving *saving)
{
    struct diagnostics *diagnostics = part;
    size_t count = saving->scope == SAVE_CHANGES && !diagnostics->changed ? 0 : diagnostics->count;
    bytes_put(saving->out, count);
    for (size_t i = 0; i < count; i++)
        fields_save(&diagnostics->list[i], fields, saving->out);
    diagnostics->changed = false;
}

static void load(void *part, struct loading *loading)
{
    struct diagnostics *diagnostics = part;
    size_t count = reader_bounded(loading->in, MOST_TOPICS);
    diagnostics->list =
        alloc_extend(diagnostics->list, &diagnostics->count, count, sizeof *diagnostics->list);
    for (size_t i = 0; i < count; i++)
        fields_load(&diagnostics->list[i], fields, loading->in);
}

/* The later node has the last word on a topic, which moves to the end. */
static void merge(void *part, void *other)
{
    struct diagnostics *diagnostics = part;
    const struct diagnostics *more = other;
    for (size_t i = 0; i < more->count; i++) {
        if (!diagnostics_set(diagnostics, more->list[i].topic, more->list[i].message))
            continue;
        struct diagnostic *list = diagnostics->list;
        size_t index = find(diagnostics, more->list[i].topic), last = diagnostics->count - 1;
        struct diagnostic moved = list[index];
        memmove(list + index, list + index + 1, (last - index) * sizeof *list);
        list[last] = moved;
    }
}

const struct part diagnostics_part = {
    .version = 1, .save = save, .load = load, .merge = merge, .free = release};
