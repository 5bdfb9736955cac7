#include "daemon/model/calltree/calltree_view.h"

#include <stdlib.h>

#include "common/alloc.h"
#include "common/numbers.h"

static int64_t end_ms(const struct calltree_weight *weight)
{
    return ((int64_t)weight->last_s + 1) * 1000;
}

static bool overlaps(const struct calltree_view *view, const struct calltree_weight *weight)
{
    return calltree_start_ms(weight) < view->until_ms && end_ms(weight) > view->since_ms;
}

/* Returns whether the range grew. Slices start at multiples of their widths, so that soon ends. */
static bool cover_slices(struct calltree_view *view)
{
    int64_t since_ms = view->since_ms, until_ms = view->until_ms;
    for (size_t i = 0; i < view->tree->weight_count; i++) {
        const struct calltree_weight *weight = &view->tree->weights[i];
        if (overlaps(view, weight)) {
            view->since_ms = min_i64(view->since_ms, calltree_start_ms(weight));
            view->until_ms = max_i64(view->until_ms, end_ms(weight));
        }
    }
    return view->since_ms != since_ms || view->until_ms != until_ms;
}

static int compare_processes(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

static bool differs(uint32_t owner, uint32_t wanted)
{
    return owner && wanted && owner != wanted;
}

static bool is_of_another(const struct calltree_selection *selection,
                          const struct calltree_weight *weight)
{
    return differs(weight->thread, selection->thread) ||
           (differs(weight->process, selection->process) &&
            !(selection->fellow_count &&
              bsearch(&weight->process, selection->fellows, selection->fellow_count,
                      sizeof *selection->fellows, compare_processes)));
}

static void add_weight(struct calltree_view *view, const struct calltree_selection *selection,
                       uint64_t kinds, const struct calltree_weight *weight)
{
    bool is_placed = weight->node != CALLTREE_ROOT;
    bool is_attributed =
        (weight->process || !selection->process) && (weight->thread || !selection->thread);
    if (is_attributed && is_placed && weight->kind == WEIGHT_CALLS && kinds <= BIT(WEIGHT_CALLS))
        view->saturated |= count_add(&view->calls[weight->node], weight->amount);
    if (!(kinds & BIT(weight->kind)))
        return;
    if (!is_attributed) {
        count_add(&view->unattributed, weight->amount);
        return;
    }
    view->saturated |= count_add(&view->total, weight->amount);
    count_add(&view->truncated, weight->cut ? weight->amount : 0);
    count_add(is_placed ? &view->self[weight->node] : &view->unplaced, weight->amount);
}

/* All but `beneath`. `kinds` are bits. */
static void sum_kinds(struct calltree_view *view, const struct calltree *tree,
                      const struct calltree_selection *selection, uint64_t kinds)
{
    *view = (struct calltree_view){
        .tree = tree,
        .self = alloc_zeroed(tree->places.count, sizeof *view->self),
        .beneath = alloc_zeroed(tree->places.count, sizeof *view->beneath),
        .calls = alloc_zeroed(tree->places.count, sizeof *view->calls),
        .since_ms = selection->since_ms,
        .until_ms = selection->until_ms ? selection->until_ms : INT64_MAX,
        .saturated = tree->saturated,
    };
    while (cover_slices(view))
        continue;
    for (size_t i = 0; i < tree->weight_count; i++) {
        const struct calltree_weight *weight = &tree->weights[i];
        if (overlaps(view, weight) && !is_of_another(selection, weight))
            add_weight(view, selection, kinds, weight);
    }
}

/* Takes what it can, and returns the rest. */
static uint64_t take_off(uint64_t *count, uint64_t amount)
{
    uint64_t taken = amount < *count ? amount : *count;
    *count -= taken;
    return amount - taken;
}

/* What a node lacks is taken from its callers, where thinning may have moved the rise. */
static void sum_level(struct calltree_view *view, const struct calltree *tree,
                      struct calltree_selection selection)
{
    bool is_peak = selection.kind == CALLTREE_HEAP_PEAK;
    uint64_t ends = BIT(WEIGHT_FREED) | (selection.keeps_abandoned ? 0 : BIT(WEIGHT_ABANDONED));
    struct calltree_view fall;
    selection.since_ms = 0;
    sum_kinds(view, tree, &selection, BIT(is_peak ? WEIGHT_PEAK_RISE : WEIGHT_ALLOCATED));
    sum_kinds(&fall, tree, &selection, is_peak ? BIT(WEIGHT_PEAK_FALL) : ends);
    view->total = 0;
    for (uint32_t node = tree->places.count; node-- > 0;) {
        uint32_t parent = tree->nodes[node].place.parent;
        count_add(parent == CALLTREE_ROOT ? &fall.unplaced : &fall.self[parent],
                  take_off(&view->self[node], fall.self[node]));
        count_add(&view->total, view->self[node]);
    }
    take_off(&view->unplaced, fall.unplaced);
    count_add(&view->total, view->unplaced);
    take_off(&view->truncated, fall.truncated);
    view->truncated = view->truncated < view->total ? view->truncated : view->total;
    take_off(&view->unattributed, fall.unattributed);
    calltree_view_free(&fall);
}

void calltree_view_build(struct calltree_view *view, const struct calltree *tree,
                         struct calltree_selection selection)
{
    if (selection.kind < WEIGHT_KINDS)
        sum_kinds(view, tree, &selection, BIT(selection.kind));
    else
        sum_level(view, tree, selection);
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
