#include "daemon/model/calltree/calltree_view.h"

#include <stdlib.h>

#include "common/alloc.h"
#include "common/numbers.h"

static int64_t start_ms(const struct calltree_weight *weight)
{
    return (int64_t)((uint64_t)weight->last_s >> weight->shift << weight->shift) * 1000;
}

static int64_t end_ms(const struct calltree_weight *weight)
{
    return ((int64_t)weight->last_s + 1) * 1000;
}

static bool overlaps(const struct calltree_view *view, const struct calltree_weight *weight)
{
    return start_ms(weight) < view->until_ms && end_ms(weight) > view->since_ms;
}

/* Returns whether the range grew. Slices start at multiples of their widths, so that soon ends. */
static bool cover_slices(struct calltree_view *view)
{
    int64_t since_ms = view->since_ms, until_ms = view->until_ms;
    for (size_t i = 0; i < view->tree->weight_count; i++) {
        const struct calltree_weight *weight = &view->tree->weights[i];
        if (overlaps(view, weight)) {
            view->since_ms = min_i64(view->since_ms, start_ms(weight));
            view->until_ms = max_i64(view->until_ms, end_ms(weight));
        }
    }
    return view->since_ms != since_ms || view->until_ms != until_ms;
}

static bool differs(uint32_t owner, uint32_t wanted)
{
    return owner && wanted && owner != wanted;
}

static void add_weight(struct calltree_view *view, const struct calltree_selection *selection,
                       const struct calltree_weight *weight)
{
    bool is_placed = weight->node != CALLTREE_ROOT;
    bool is_attributed =
        (weight->process || !selection->process) && (weight->thread || !selection->thread);
    if (is_attributed && is_placed && weight->kind == CALLTREE_CALLS)
        view->saturated |= count_add(&view->calls[weight->node], weight->amount);
    if (weight->kind != selection->kind)
        return;
    if (!is_attributed) {
        count_add(&view->unattributed, weight->amount);
        return;
    }
    view->saturated |= count_add(&view->total, weight->amount);
    count_add(&view->truncated, weight->cut ? weight->amount : 0);
    count_add(is_placed ? &view->self[weight->node] : &view->unplaced, weight->amount);
}

void calltree_view_build(struct calltree_view *view, const struct calltree *tree,
                         struct calltree_selection selection)
{
    *view = (struct calltree_view){
        .tree = tree,
        .self = alloc_zeroed(tree->places.count, sizeof *view->self),
        .beneath = alloc_zeroed(tree->places.count, sizeof *view->beneath),
        .calls = alloc_zeroed(tree->places.count, sizeof *view->calls),
        .since_ms = selection.since_ms,
        .until_ms = selection.until_ms ? selection.until_ms : INT64_MAX,
        .saturated = tree->saturated,
    };
    while (cover_slices(view))
        continue;
    for (size_t i = 0; i < tree->weight_count; i++) {
        const struct calltree_weight *weight = &tree->weights[i];
        if (overlaps(view, weight) && !differs(weight->process, selection.process) &&
            !differs(weight->thread, selection.thread))
            add_weight(view, &selection, weight);
    }
    for (uint32_t node = tree->places.count; node-- > 0;) {
        count_add(&view->beneath[node], view->self[node]);
        if (tree->nodes[node].place.parent != CALLTREE_ROOT)
            count_add(&view->beneath[tree->nodes[node].place.parent], view->beneath[node]);
    }
}

void calltree_view_free(struct calltree_view *view)
{
    free(view->self);
    free(view->beneath);
    free(view->calls);
}

struct key {
    uint32_t owner, function, detail[2];
};

static uint32_t group_of(const struct calltree_groups *groups, uint32_t node)
{
    return node == CALLTREE_ROOT ? INTERN_NONE : groups->of_node[node];
}

/* Returns false if the node belongs to no group. Earlier nodes have theirs already. */
static bool key_of(const struct calltree_groups *groups, const struct calltree_view *view,
                   enum calltree_grouping kind, const struct calltree_groups *within, uint32_t node,
                   struct key *key)
{
    const struct calltree_place *place = &view->tree->nodes[node].place;
    uint32_t function = view->tree->labels[place->function];
    /* A region is not the function of the same name. */
    *key = (struct key){INTERN_NONE, function, {place->flags & CALLTREE_REGION}};
    switch (kind) {
    case GROUP_FUNCTIONS:
        return true;
    case GROUP_LINES:
        *key = (struct key){INTERN_NONE, function, {place->file, place->line}};
        return !(place->flags & CALL_NO_LINES) && place->line != 0;
    case GROUP_PATHS:
        key->owner = group_of(groups, place->parent);
        return true;
    case GROUP_TARGETS:
        key->owner = group_of(within, place->parent);
        return !(place->flags & CALL_INLINED) && key->owner != INTERN_NONE;
    }
    return false;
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

void calltree_groups_build(struct calltree_groups *groups, const struct calltree_view *view,
                           enum calltree_grouping kind, const struct calltree_groups *within)
{
    struct intern keys = {0};
    *groups = (struct calltree_groups){
        .list = alloc_zeroed(view->tree->places.count, sizeof *groups->list),
        .of_node = alloc_zeroed(view->tree->places.count, sizeof *groups->of_node),
    };
    for (uint32_t node = 0; node < view->tree->places.count; node++) {
        struct key key;
        groups->of_node[node] = INTERN_NONE;
        if (!key_of(groups, view, kind, within, node, &key))
            continue;
        uint32_t number = groups->of_node[node] = intern_add(&keys, &key, sizeof key);
        if (number == groups->count)
            groups->list[groups->count++] = (struct calltree_group){
                number, node, key.owner, intern_text(&view->tree->names, key.function), 0, 0, 0};
        struct calltree_group *group = &groups->list[number];
        count_add(&group->self, view->self[node]);
        count_add(&group->calls, view->calls[node]);
        count_add(&group->total, is_outermost(groups, view, node) ? view->beneath[node] : 0);
    }
    intern_free(&keys);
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
