#include "daemon/model/calltree/stacks.h"

#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "common/text.h"
#include "daemon/model/jobs/model.h"

uint32_t stacks_add_name(struct stacks *stacks, const void *name, size_t size)
{
    uint32_t number = stacks->names.count;
    stacks->labels = alloc_grow(stacks->labels, number, sizeof *stacks->labels);
    stacks->labels[number] = number;
    stacks->name_bytes += size;
    return intern_add(&stacks->names, name, size);
}

void stacks_add_label(struct stacks *stacks, uint32_t name, uint32_t label)
{
    stacks->labelled =
        alloc_grow(stacks->labelled, stacks->labelled_count, sizeof *stacks->labelled);
    stacks->labelled[stacks->labelled_count++] = name;
    stacks->labels[name] = label;
}

/* Returns INTERN_NONE if the name is new, and may not be or finds `used_bytes` too near the limit.
 */
static uint32_t number_name(struct job *job, const char *text, size_t size, bool may_grow,
                            size_t used_bytes)
{
    struct stacks *stacks = &job->stacks;
    /* Known names are clean, so text that matches one needs no cleaning. */
    uint32_t number = intern_find(&stacks->names, text, size);
    if (number != INTERN_NONE)
        return number;
    char *name = text_clean(text, size);
    size = strlen(name);
    number = intern_find(&stacks->names, name, size);
    if (number == INTERN_NONE && may_grow && used_bytes + size <= STACKS_MAX_NAME_BYTES &&
        model_take_names(job, 1 + size / BYTES_PER_NAME))
        number = stacks_add_name(stacks, name, size);
    free(name);
    return number;
}

static uint32_t number_place_name(struct job *job, const char *text, size_t size)
{
    const struct stacks *stacks = &job->stacks;
    return number_name(job, text, size, stacks->places.count < job->model->limits.profile_nodes,
                       stacks->name_bytes - stacks->label_bytes);
}

static void take_label(struct job *job, uint32_t function, const struct stack_level *level)
{
    struct stacks *stacks = &job->stacks;
    if (level->call.label_bytes == 0 || stacks->labels[function] != function)
        return;
    size_t bytes_before = stacks->name_bytes;
    uint32_t label =
        number_name(job, level->label, level->call.label_bytes, true, stacks->label_bytes);
    stacks->label_bytes += stacks->name_bytes - bytes_before;
    if (label != INTERN_NONE && label != function)
        stacks_add_label(stacks, function, label);
}

uint32_t stacks_add_node(struct stacks *stacks, const struct stack_place *place)
{
    uint16_t above = place->parent == STACKS_ROOT ? 0 : stacks->nodes[place->parent].depth;
    stacks->nodes = alloc_grow(stacks->nodes, stacks->places.count, sizeof *stacks->nodes);
    stacks->nodes[stacks->places.count] =
        (struct stack_node){.place = *place, .depth = (uint16_t)(above + 1)};
    return intern_add(&stacks->places, place, sizeof *place);
}

/* Returns INTERN_NONE if the node is new and there is no room for it. */
static uint32_t descend(struct job *job, uint32_t parent, const struct stack_level *level)
{
    struct stacks *stacks = &job->stacks;
    const struct frame_call *call = &level->call;
    bool may_grow = stacks->places.count < job->model->limits.profile_nodes;
    struct stack_place place = {
        .parent = parent,
        .function = number_place_name(job, level->function, call->function_bytes),
        .line = call->line,
        .line_offset = call->line_offset,
        .discriminator = call->discriminator,
        .flags = call->flags & (CALL_NO_LINES | (parent == STACKS_ROOT ? 0 : CALL_INLINED)),
    };
    if (place.function == INTERN_NONE)
        return INTERN_NONE;
    take_label(job, place.function, level);
    place.file = number_place_name(job, level->file, call->file_bytes);
    uint32_t node = intern_find(&stacks->places, &place, sizeof place);
    if (node == INTERN_NONE && may_grow && place.file != INTERN_NONE && model_take_names(job, 1))
        return stacks_add_node(stacks, &place);
    return node;
}

void stacks_record(struct job *job, const struct frame_sample *sample,
                   const struct stack_level *levels)
{
    struct stacks *stacks = &job->stacks;
    uint64_t weight = sample->weight;
    if (weight == 0)
        return;
    uint32_t node = STACKS_ROOT;
    bool cut = false;
    for (uint32_t i = 0; i < sample->depth && !cut; i++) {
        uint32_t child = descend(job, node, &levels[i]);
        cut = child == INTERN_NONE;
        node = cut ? node : child;
    }
    job->model->counters.samples_truncated += cut;
    job->changed = stacks->changed = true;
    if (node != STACKS_ROOT)
        stacks->nodes[node].changed = true;

    if (sample->flags & SAMPLE_IS_CALL) {
        /* Cut short, it would name the wrong callee. */
        if (!cut)
            stacks->saturated |= count_add(&stacks->nodes[node].calls, weight);
        return;
    }
    stacks->saturated |= count_add(&stacks->total, weight);
    count_add(&stacks->truncated, cut ? weight : 0);
    count_add(node == STACKS_ROOT ? &stacks->unplaced : &stacks->nodes[node].samples, weight);
}
