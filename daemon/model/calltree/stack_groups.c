#include "daemon/model/calltree/stack_groups.h"

#include <stdlib.h>

#include "common/alloc.h"

struct key {
    uint32_t owner, function, detail[2];
};

static uint32_t group_of(const struct stack_groups *groups, uint32_t node)
{
    return node == STACKS_ROOT ? INTERN_NONE : groups->of_node[node];
}

static uint32_t name_of(const struct stack_groups *groups, const struct stacks *stacks,
                        uint32_t node)
{
    uint32_t function = stacks->nodes[node].place.function;
    return groups->by_linkage ? function : stacks->labels[function];
}

/* Returns false if the node belongs to no group. Earlier nodes have theirs already. */
static bool key_of(const struct stack_groups *groups, const struct stacks *stacks,
                   enum stack_grouping kind, const struct stack_groups *within, uint32_t node,
                   struct key *key)
{
    const struct stack_place *place = &stacks->nodes[node].place;
    uint32_t function = name_of(groups, stacks, node);
    bool has_lines = !(place->flags & CALL_NO_LINES);
    bool inlined = place->flags & CALL_INLINED;
    *key = (struct key){.owner = INTERN_NONE, .function = function};
    switch (kind) {
    case GROUP_FUNCTIONS:
        return true;
    case GROUP_LINES:
        *key = (struct key){INTERN_NONE, function, {place->file, place->line}};
        return has_lines && place->line != 0;
    case GROUP_PATHS:
        key->owner = group_of(groups, place->parent);
        return true;
    case GROUP_BODIES:
        if (inlined) {
            const struct stack_place *site = &stacks->nodes[place->parent].place;
            *key = (struct key){group_of(groups, place->parent),
                                function,
                                {site->line_offset, site->discriminator}};
        }
        return has_lines && (!inlined || key->owner != INTERN_NONE);
    case GROUP_OFFSETS:
        *key = (struct key){
            group_of(within, node), function, {place->line_offset, place->discriminator}};
        return key->owner != INTERN_NONE;
    case GROUP_TARGETS:
        key->owner = group_of(within, place->parent);
        return !inlined && key->owner != INTERN_NONE;
    }
    return false;
}

static void assign_nodes(struct stack_groups *groups, const struct stacks *stacks,
                         enum stack_grouping kind, const struct stack_groups *within)
{
    struct intern keys = {0};
    for (uint32_t node = 0; node < stacks->places.count; node++) {
        struct key key;
        uint32_t number = key_of(groups, stacks, kind, within, node, &key)
                              ? intern_add(&keys, &key, sizeof key)
                              : INTERN_NONE;
        groups->of_node[node] = number;
        if (number == groups->count)
            groups->list[groups->count++] = (struct stack_group){
                number, node, key.owner, intern_text(&stacks->names, key.function), 0, 0, 0};
    }
    intern_free(&keys);
}

static bool is_outermost(const struct stack_groups *groups, const struct stacks *stacks,
                         uint32_t node)
{
    /* Nodes come after their callers, so none before the group's first can be in it. */
    uint32_t number = groups->of_node[node];
    for (uint32_t above = stacks->nodes[node].place.parent;
         above != STACKS_ROOT && above >= groups->list[number].node;
         above = stacks->nodes[above].place.parent)
        if (groups->of_node[above] == number)
            return false;
    return true;
}

static void sum_nodes(struct stack_groups *groups, const struct stacks *stacks)
{
    uint64_t *beneath = alloc_zeroed(stacks->places.count, sizeof *beneath);
    for (uint32_t i = stacks->places.count; i-- > 0;) {
        const struct stack_node *node = &stacks->nodes[i];
        count_add(&beneath[i], node->samples);
        if (node->place.parent != STACKS_ROOT)
            count_add(&beneath[node->place.parent], beneath[i]);
        if (groups->of_node[i] == INTERN_NONE)
            continue;
        struct stack_group *group = &groups->list[groups->of_node[i]];
        count_add(&group->self, node->samples);
        count_add(&group->calls, node->calls);
        if (is_outermost(groups, stacks, i))
            count_add(&group->total, beneath[i]);
    }
    free(beneath);
}

void stack_groups_build(struct stack_groups *groups, const struct stacks *stacks,
                        enum stack_grouping kind, const struct stack_groups *within)
{
    *groups = (struct stack_groups){
        .list = alloc_zeroed(stacks->places.count, sizeof *groups->list),
        .of_node = alloc_zeroed(stacks->places.count, sizeof *groups->of_node),
        .by_linkage = kind == GROUP_TARGETS ? within->by_linkage
                                            : kind == GROUP_BODIES || kind == GROUP_OFFSETS,
    };
    assign_nodes(groups, stacks, kind, within);
    sum_nodes(groups, stacks);
}

void stack_groups_narrow(struct stack_groups *groups, const struct stacks *stacks)
{
    uint32_t *places = alloc_zeroed(stacks->places.count, sizeof *places); /* plus one */
    for (uint32_t i = 0; i < groups->count; i++) {
        places[groups->list[i].number] = i + 1;
        groups->list[i].number = i;
    }
    for (uint32_t node = 0; node < stacks->places.count; node++) {
        uint32_t place = groups->of_node[node] == INTERN_NONE ? 0 : places[groups->of_node[node]];
        groups->of_node[node] = place ? place - 1 : INTERN_NONE;
    }
    free(places);
}

void stack_groups_free(struct stack_groups *groups)
{
    free(groups->list);
    free(groups->of_node);
}
