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
}

void calltree_view_free(struct calltree_view *view)
{
    free(view->self);
    free(view->calls);
}
