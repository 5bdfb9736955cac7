#include "daemon/model/timeline/annotations.h"

#include <stdlib.h>

#include "common/alloc.h"
#include "common/numbers.h"

const struct annotation *annotations_get(const struct annotations *annotations, size_t index)
{
    return &annotations->ring[(annotations->total - annotations_count(annotations) + index) %
                              ANNOTATIONS_MAX];
}

void annotations_add(struct annotations *annotations, struct annotation annotation)
{
    if (annotations->total < ANNOTATIONS_MAX)
        annotations->ring = alloc_grow(annotations->ring, annotations->total, sizeof annotation);
    else
        free(annotations->ring[annotations->total % ANNOTATIONS_MAX].name);
    annotations->ring[annotations->total++ % ANNOTATIONS_MAX] = annotation;
}

static void release(void *part)
{
    struct annotations *annotations = part;
    for (size_t i = 0; i < annotations_count(annotations); i++)
        free(annotations->ring[i].name);
    free(annotations->ring);
    *annotations = (struct annotations){0};
}

#define NOTE(...) FIELD(struct annotation, __VA_ARGS__)

/* In the place of end_ms stands the length. */
static const struct field fields[] = {
    NOTE(name, .is_required = true), NOTE(start_ms), NOTE(end_ms), NOTE(pid), NOTE(is_phase), {0}};

static void save(void *part, struct saving *saving)
{
    struct annotations *annotations = part;
    struct bytes *out = saving->out;
    size_t held = annotations_count(annotations);
    uint64_t unsaved = annotations->total - annotations->saved;
    size_t count = saving->scope == SAVE_CHANGES && unsaved < held ? unsaved : held;
    if (count == 0)
        return;
    bytes_put(out, count);
    bytes_put(out, annotations->total - count);
    for (size_t i = held - count; i < held; i++) {
        struct annotation annotation = *annotations_get(annotations, i);
        annotation.end_ms = wrapping_subtract(annotation.end_ms, annotation.start_ms);
        fields_save(&annotation, fields, out);
    }
    annotations->saved = annotations->total;
}

static void load(void *part, struct loading *loading)
{
    struct annotations *annotations = part;
    struct reader *in = loading->in;
    size_t count = reader_bounded(in, ANNOTATIONS_MAX);
    uint64_t before = reader_bounded(in, loading->is_kept ? 0 : SIZE_MAX);
    /* Some were missed only if the ring went all the way round, so these fill it. */
    if (before != annotations->total) {
        release(annotations);
        annotations->ring = alloc_zeroed(ANNOTATIONS_MAX, sizeof *annotations->ring);
        annotations->total = before;
        if (count != ANNOTATIONS_MAX)
            reader_fail(in);
    }
    for (size_t i = 0; i < count; i++) {
        struct annotation annotation = {0};
        fields_load(&annotation, fields, in);
        annotation.end_ms = wrapping_add(annotation.start_ms, annotation.end_ms);
        annotations_add(annotations, annotation);
    }
    annotations->saved = annotations->total;
}

const struct part annotations_part = {.version = 1, .save = save, .load = load, .free = release};
