#include "daemon/model/jobs/parts/sightings.h"

#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "common/utf8.h"
#include "daemon/model/timeline/tier.h"

enum { NAME_BYTES = 512 };

static void put_name(struct bytes *out, const char *name)
{
    bytes_append(out, name, utf8_cut(name, strnlen(name, NAME_BYTES)));
    bytes_append(out, "", 1);
}

/* A count, then each frame's line, flags and two terminated names. */
uint32_t sightings_add_stack(struct sightings *sightings, const struct trail *trail)
{
    struct bytes key = {0};
    bytes_put(&key, trail->count);
    for (const struct trail_frame *frame = trail->frames;
         frame && frame < trail->frames + trail->count; frame++) {
        bytes_put(&key, frame->line);
        bytes_put(&key, frame->flags);
        put_name(&key, frame->function);
        put_name(&key, frame->file);
    }
    uint32_t stack = intern_add(&sightings->stacks, key.data, key.size);
    bytes_free(&key);
    return stack;
}

static const char *take_name(struct reader *in)
{
    const char *name = (const char *)in->at;
    in->at += strlen(name) + 1;
    return name;
}

void sightings_trail(const struct sightings *sightings, uint32_t stack, struct trail *trail)
{
    const struct bytes *keys = &sightings->stacks.keys;
    struct reader in = {.at = (const uint8_t *)intern_text(&sightings->stacks, stack),
                        .end = keys->data + keys->size};
    trail->count = reader_get(&in);
    for (struct trail_frame *frame = trail->frames; frame && frame < trail->frames + trail->count;
         frame++) {
        frame->line = (uint32_t)reader_get(&in);
        frame->flags = (uint32_t)reader_get(&in);
        frame->function = take_name(&in);
        frame->file = take_name(&in);
    }
}

void sightings_add(struct sightings *sightings, struct sighting sighting)
{
    sightings->list = alloc_grow(sightings->list, sightings->count, sizeof sighting);
    sightings->list[sightings->count++] = sighting;
    sightings->changed = true;
}

/* Crashes get half of the room first, and of those the earliest, which tell the cause. */
void sightings_copy(struct sightings *to, const struct sightings *from, size_t most,
                    size_t most_bytes)
{
    uint32_t *stacks = alloc_zeroed(from->stacks.count, sizeof *stacks); /* in `to`, plus one */
    bool *is_chosen = alloc_zeroed(from->count, sizeof *is_chosen);
    size_t chosen = 0, start_bytes = to->stacks.keys.size;
    for (size_t turn = 0; turn < 2 * from->count; turn++) {
        bool wants_crash = turn < from->count;
        size_t i = wants_crash ? turn : 2 * from->count - 1 - turn, parts = 1 + wants_crash;
        const struct sighting *sighting = &from->list[i];
        bool fits =
            chosen < most / parts &&
            (stacks[sighting->stack] || to->stacks.keys.size - start_bytes < most_bytes / parts);
        if (is_chosen[i] || !fits || (wants_crash && sighting->reason != CAPTURE_CRASH))
            continue;
        is_chosen[i] = true;
        chosen++;
        if (!stacks[sighting->stack]) {
            struct trail trail;
            sightings_trail(from, sighting->stack, &trail);
            stacks[sighting->stack] = sightings_add_stack(to, &trail) + 1;
        }
    }
    for (size_t i = 0; i < from->count; i++) {
        struct sighting sighting = from->list[i];
        sighting.stack = stacks[sighting.stack] - 1;
        if (is_chosen[i])
            sightings_add(to, sighting);
    }
    free(is_chosen);
    free(stacks);
}

static void release(void *part)
{
    struct sightings *sightings = part;
    free(sightings->list);
    intern_free(&sightings->stacks);
    *sightings = (struct sightings){0};
}

size_t sightings_thin(struct sightings *sightings)
{
    if (sightings->count <= SIGHTINGS_MAX && sightings->stacks.keys.size <= SIGHTINGS_MAX_BYTES)
        return 0;
    struct sightings kept = {0};
    sightings_copy(&kept, sightings, SIGHTINGS_MAX / 4 * 3, SIGHTINGS_MAX_BYTES / 4 * 3);
    size_t dropped = sightings->count - kept.count;
    release(sightings);
    *sightings = kept;
    return dropped;
}

#define SIGHTING(...) FIELD(struct sighting, __VA_ARGS__)

static const struct field fields[] = {SIGHTING(time_ms),
                                      SIGHTING(who.pid),
                                      SIGHTING(who.rank),
                                      SIGHTING(tid),
                                      SIGHTING(stack),
                                      SIGHTING(reason, .most = CAPTURE_REASONS - 1),
                                      SIGHTING(state, .most = THREAD_STATE_COUNT - 1),
                                      {0}};

/* They seldom change, so each save is whole. */
static void save(void *part, struct saving *saving)
{
    struct sightings *sightings = part;
    if (sightings->count == 0 || (saving->scope == SAVE_CHANGES && !sightings->changed))
        return;
    bytes_put(saving->out, sightings->stacks.count);
    for (uint32_t stack = 0; stack < sightings->stacks.count; stack++) {
        struct trail trail;
        sightings_trail(sightings, stack, &trail);
        bytes_put(saving->out, trail.count);
        for (size_t i = 0; i < trail.count; i++) {
            bytes_put(saving->out, trail.frames[i].line);
            bytes_put(saving->out, trail.frames[i].flags);
            bytes_put_text(saving->out, trail.frames[i].function);
            bytes_put_text(saving->out, trail.frames[i].file);
        }
    }
    for (size_t i = 0; i < sightings->count; i++)
        fields_save(&sightings->list[i], fields, saving->out);
    sightings->changed = false;
}

static void load_stack(struct sightings *sightings, struct reader *in)
{
    char *names[TRAIL_MAX_FRAMES][2] = {0};
    struct trail trail = {.count = reader_bounded(in, TRAIL_MAX_FRAMES)};
    for (size_t i = 0; i < trail.count; i++) {
        trail.frames[i].line = (uint32_t)reader_bounded(in, UINT32_MAX);
        trail.frames[i].flags = (uint32_t)reader_bounded(in, CALL_FLAGS);
        reader_text(in, &names[i][0]);
        reader_text(in, &names[i][1]);
        trail.frames[i].function = names[i][0] ? names[i][0] : "";
        trail.frames[i].file = names[i][1] ? names[i][1] : "";
    }
    uint32_t next = sightings->stacks.count;
    if (trail.count == 0 || sightings_add_stack(sightings, &trail) != next)
        reader_fail(in);
    for (size_t i = 0; i < trail.count; i++) {
        free(names[i][0]);
        free(names[i][1]);
    }
}

static void load(void *part, struct loading *loading)
{
    struct sightings *sightings = part;
    struct reader *in = loading->in;
    release(sightings);
    for (uint64_t left = reader_get(in); left > 0 && !in->failed; left--)
        load_stack(sightings, in);
    while (reader_more(in)) {
        struct sighting sighting = {0};
        fields_load(&sighting, fields, in);
        if (sighting.stack < sightings->stacks.count && timeline_holds(sighting.time_ms) &&
            sightings->count < SIGHTINGS_MAX)
            sightings_add(sightings, sighting);
        else
            reader_fail(in);
    }
    sightings->changed = false;
}

static void merge(void *part, void *other)
{
    sightings_copy(part, other, SIZE_MAX, SIZE_MAX);
}

const struct part sightings_part = {
    .version = 1, .save = save, .load = load, .merge = merge, .free = release};
