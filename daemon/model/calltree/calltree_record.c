#include "daemon/model/calltree/calltree_record.h"

#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "daemon/model/calltree/calltree_compact.h"
#include "daemon/model/calltree/calltree_merge.h"

enum {
    FEWEST_TO_THIN = 4 * FRAME_MAX_CALLS, /* nodes, so that a quarter of them holds any stack */
    FEWEST_TO_COMPACT = 256,              /* new weights */
};

/* Returns INTERN_NONE if the name is new and there is no room for it. */
static uint32_t number_name(struct calltree *tree, const char *text, size_t size, bool is_label,
                            const struct calltree_limits *limits)
{
    /* Known names are clean, so text that matches one needs no cleaning. */
    uint32_t number = intern_find(&tree->names, text, size);
    if (number != INTERN_NONE)
        return number;
    char *name = text_clean(text, size);
    size = strlen(name);
    size_t used_bytes = is_label ? tree->label_bytes : tree->name_bytes - tree->label_bytes;
    bool has_room = (is_label || tree->places.count < limits->nodes) &&
                    used_bytes + size <= CALLTREE_MAX_NAME_BYTES &&
                    tree->cost + size / BYTES_PER_NAME < limits->cost;
    number = has_room ? calltree_add_name(tree, name, size, is_label)
                      : intern_find(&tree->names, name, size);
    free(name);
    return number;
}

/* Returns INTERN_NONE if the node is new and there is no room for it. */
static uint32_t descend(struct calltree *tree, uint32_t parent, const struct calltree_level *level,
                        const struct calltree_limits *limits)
{
    const struct frame_call *call = &level->call;
    struct calltree_place place = {
        .parent = parent,
        .function = number_name(tree, level->function, call->function_bytes, false, limits),
        .line = call->line,
        .line_offset = call->line_offset,
        .discriminator = call->discriminator,
        .flags = call->flags & ~(parent == CALLTREE_ROOT ? CALL_INLINED : 0U),
    };
    if (place.function == INTERN_NONE)
        return INTERN_NONE;
    if (call->label_bytes > 0 && tree->labels[place.function] == place.function) {
        uint32_t label = number_name(tree, level->label, call->label_bytes, true, limits);
        if (label != INTERN_NONE)
            calltree_add_label(tree, place.function, label);
    }
    place.file = number_name(tree, level->file, call->file_bytes, false, limits);
    if (place.file != INTERN_NONE && tree->places.count < limits->nodes &&
        tree->cost < limits->cost)
        return calltree_add_node(tree, &place);
    return intern_find(&tree->places, &place, sizeof place);
}

static struct calltree_weight follow(struct calltree *tree, const struct calltree_stack *stack,
                                     const struct calltree_limits *limits)
{
    struct calltree_weight weight = {.node = CALLTREE_ROOT,
                                     .last_s = calltree_second(stack->time_ms),
                                     .process = stack->process,
                                     .thread = stack->thread,
                                     .kind = stack->kind & 0x7fU,
                                     .amount = stack->amount};
    for (uint32_t i = 0; i < stack->depth && !weight.cut; i++) {
        uint32_t child = descend(tree, weight.node, &stack->levels[i], limits);
        if (child == INTERN_NONE)
            calltree_cut(&weight, weight.node);
        else
            weight.node = child;
    }
    return weight;
}

/* Thinning and compacting pass over the whole tree, so each waits until it has grown by a share. */
bool calltree_record(struct calltree *tree, const struct calltree_stack *stack,
                     struct calltree_limits limits)
{
    if (stack->amount == 0)
        return false;
    struct calltree_weight weight = follow(tree, stack, &limits);
    bool was_full = weight.cut;
    if (was_full && tree->places.count >= FEWEST_TO_THIN &&
        tree->cost > tree->thinned_cost + tree->places.count / 16) {
        calltree_make_room(tree);
        weight = follow(tree, stack, &limits);
    }
    calltree_add_weight(tree, weight);
    if (tree->weight_count > tree->compacted_count + tree->compacted_count / 4 + FEWEST_TO_COMPACT)
        calltree_compact(tree, CALLTREE_MAX_WEIGHTS);
    return was_full;
}
