#include "daemon/model/calltree/calltree_groups.h"

#include <stdlib.h>

#include "common/alloc.h"

struct key {
    uint32_t owner, function, detail[2];
};

static uint32_t group_of(const struct calltree_groups *groups, uint32_t node)
{
    return node == CALLTREE_ROOT ? INTERN_NONE : groups->of_node[node];
}

static uint32_t name_of(const struct calltree_groups *groups, const struct calltree_view *view,
                        uint32_t node)
{
    uint32_t function = view->tree->nodes[node].place.function;
    return groups->by_linkage ? function : view->tree->labels[function];
}

/* Returns false if the node belongs to no group. Earlier nodes have theirs already. */
static bool key_of(const struct calltree_groups *groups, const struct calltree_view *view,
                   enum calltree_grouping kind, const struct calltree_groups *within, uint32_t node,
                   struct key *key)
{
    const struct calltree_place *place = &view->tree->nodes[node].place;
    uint32_t function = name_of(groups, view, node);
    bool has_lines = !(place->flags & CALL_NO_LINES);
    bool inlined = place->flags & CALL_INLINED;
    /* A region is not the function of the same name. */
    *key = (struct key){INTERN_NONE, function, {place->flags & CALLTREE_REGION}};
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
            const struct calltree_place *site = &view->tree->nodes[place->parent].place;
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

static void assign_nodes(struct calltree_groups *groups, const struct calltree_view *view,
                         enum calltree_grouping kind, const struct calltree_groups *within)
{
    struct intern keys = {0};
    for (uint32_t node = 0; node < view->tree->places.count; node++) {
        struct key key;
        uint32_t number = key_of(groups, view, kind, within, node, &key)
                              ? intern_add(&keys, &key, sizeof key)
                              : INTERN_NONE;
        groups->of_node[node] = number;
        if (number == groups->count)
            groups->list[groups->count++] = (struct calltree_group){
                number, node, key.owner, intern_text(&view->tree->names, key.function), 0, 0, 0};
    }
    intern_free(&keys);
}

static bool is_outermost(const struct calltree_groups *groups, const struct calltree_view *view,
                         uint32_t node)
{
    /* Nodes come after their callers, so none before the group's first can be in it. */
    uint32_t number = groups->of_node[node];
    for (uint32_t above = view->tree->nodes[node].place.parent;
         above != CALLTREE_ROOT && above >= groups->list[number].node;
         above = view->tree->nodes[above].place.parent)
        if (groups->of_node[above] == number)
            return false;
    return true;
}

static void sum_nodes(struct calltree_groups *groups, const struct calltree_view *view)
{
    uint64_t *beneath = alloc_zeroed(view->tree->places.count, sizeof *beneath);
    for (uint32_t i = view->tree->places.count; i-- > 0;) {
        uint32_t parent = view->tree->nodes[i].place.parent;
        count_add(&beneath[i], view->self[i]);
        if (parent != CALLTREE_ROOT)
            count_add(&beneath[parent], beneath[i]);
        if (groups->of_node[i] == INTERN_NONE)
            continue;
        struct calltree_group *group = &groups->list[groups->of_node[i]];
        count_add(&group->self, view->self[i]);
        count_add(&group->calls, view->calls[i]);
        if (is_outermost(groups, view, i))
            count_add(&group->total, beneath[i]);
    }
    free(beneath);
}

void calltree_groups_build(struct calltree_groups *groups, const struct calltree_view *view,
                           enum calltree_grouping kind, const struct calltree_groups *within)
{
    *groups = (struct calltree_groups){
        .list = alloc_zeroed(view->tree->places.count, sizeof *groups->list),
        .of_node = alloc_zeroed(view->tree->places.count, sizeof *groups->of_node),
        .by_linkage = kind == GROUP_TARGETS ? within->by_linkage
                                            : kind == GROUP_BODIES || kind == GROUP_OFFSETS,
    };
    assign_nodes(groups, view, kind, within);
    sum_nodes(groups, view);
}

void calltree_groups_narrow(struct calltree_groups *groups, const struct calltree_view *view)
{
    uint32_t *places = alloc_zeroed(view->tree->places.count, sizeof *places); /* plus one */
    for (uint32_t i = 0; i < groups->count; i++) {
        places[groups->list[i].number] = i + 1;
        groups->list[i].number = i;
    }
    for (uint32_t node = 0; node < view->tree->places.count; node++) {
        uint32_t place = groups->of_node[node] == INTERN_NONE ? 0 : places[groups->of_node[node]];
        groups->of_node[node] = place ? place - 1 : INTERN_NONE;
    }
    free(places);
}

void calltree_groups_free(struct calltree_groups *groups)
{
    free(groups->list);
    free(groups->of_node);
}
