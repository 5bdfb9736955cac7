#include "daemon/model/jobs/parts/places.h"

#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "common/decimal.h"
#include "common/utf8.h"
#include "proto/frames/companion_regions.h"
#include "proto/frames/frame.h"

enum { PIECE_BYTES = FRAME_MAX_TEXT_BYTES / 3 };

static int piece_size(const char *text)
{
    return (int)utf8_cut(text, strnlen(text, PIECE_BYTES));
}

/* Without a line, two constructs of one function differ only by their offsets. */
static char *make_label(const char *name, const char *function, const char *file, uint32_t line)
{
    struct bytes label = {0};
    const char *base = strrchr(file, '/') ? strrchr(file, '/') + 1 : file;
    const char *offset = strchr(name, ' ') ? strchr(name, ' ') + 1 : name;
    append_format(&label, OPENMP_PREFIX "%.*s", piece_size(function), function);
    if (line)
        append_format(&label, " (%.*s:%u)", piece_size(base), base, line);
    else
        append_format(&label, " (%.*s)", piece_size(offset), offset);
    bytes_append(&label, "", 1);
    return (char *)label.data;
}

const struct source_place *places_add(struct places *places, const char *name, const char *function,
                                      const char *file, uint32_t line)
{
    uint32_t next = places->names.count;
    if (next == FRAME_MAX_REGIONS || intern_add(&places->names, name, strlen(name)) != next)
        return NULL;
    places->list = alloc_grow(places->list, next, sizeof *places->list);
    places->list[next] = (struct source_place){make_label(name, function, file, line),
                                               alloc_text(function), alloc_text(file), line};
    return &places->list[next];
}

const char *places_label(const struct places *places, const char *name)
{
    uint32_t number = intern_find(&places->names, name, strlen(name));
    return number == INTERN_NONE ? name : places->list[number].label;
}

const struct source_place *places_find(const struct places *places, const char *label)
{
    for (size_t i = 0; i < places->names.count; i++)
        if (strcmp(places->list[i].label, label) == 0)
            return &places->list[i];
    return NULL;
}

static void save(void *part, struct saving *saving)
{
    struct places *places = part;
    size_t first = saving->scope == SAVE_CHANGES ? places->saved : 0, start = saving->out->size;
    size_t most_bytes = saving->is_kept ? saving->most_bytes / 16 : SIZE_MAX;
    for (size_t i = first; i < places->names.count && saving->out->size - start < most_bytes; i++) {
        bytes_put_text(saving->out, intern_text(&places->names, (uint32_t)i));
        bytes_put_text(saving->out, places->list[i].function);
        bytes_put_text(saving->out, places->list[i].file);
        bytes_put(saving->out, places->list[i].line);
    }
    places->saved = places->names.count;
}

static void load(void *part, struct loading *loading)
{
    struct places *places = part;
    char *texts[3] = {0};
    while (reader_more(loading->in)) {
        for (size_t i = 0; i < 3; i++)
            reader_text(loading->in, &texts[i]);
        uint32_t line = (uint32_t)reader_bounded(loading->in, UINT32_MAX);
        if (texts[0] && texts[1] && texts[2])
            places_add(places, texts[0], texts[1], texts[2], line);
    }
    for (size_t i = 0; i < 3; i++)
        free(texts[i]);
    places->saved = places->names.count;
}

static void merge(void *part, void *other)
{
    const struct places *more = other;
    for (uint32_t i = 0; i < more->names.count; i++)
        places_add(part, intern_text(&more->names, i), more->list[i].function, more->list[i].file,
                   more->list[i].line);
}

static void release(void *part)
{
    struct places *places = part;
    for (size_t i = 0; i < places->names.count; i++) {
        free(places->list[i].label);
        free(places->list[i].function);
        free(places->list[i].file);
    }
    free(places->list);
    intern_free(&places->names);
}

const struct part places_part = {
    .version = 1, .save = save, .load = load, .merge = merge, .free = release};
