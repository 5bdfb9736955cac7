#include "daemon/model/calltree/calltree_compact.h"

#include <assert.h>

enum { KEY_BYTES = offsetof(struct calltree_weight, amount) };
static_assert(KEY_BYTES == 16, "a weight's key has padding");

/* What is given up, in order. A profile of one rank is worth more than one of a single second. */
static const struct step {
    uint32_t recent_s;
    unsigned age_in_widths; /* of an old slice, at least; 0: they are all one */
    enum { FOLD_NONE, FOLD_OLD_THREADS, FOLD_THREADS, FOLD_PROCESSES } fold;
} steps[] = {
    {CALLTREE_RECENT_S, 2, FOLD_NONE},        /* always */
    {CALLTREE_RECENT_S, 1, FOLD_OLD_THREADS}, /* detail of the past */
    {CALLTREE_RECENT_S, 0, FOLD_THREADS},     /* the past's slices, and all threads */
    {0, 0, FOLD_THREADS},                     /* the last minute's slices */
    {0, 0, FOLD_PROCESSES},
};

static void widen(struct calltree_weight *weight, const struct step *step, uint32_t latest_s)
{
    uint32_t last_old_s = latest_s - step->recent_s;
    if (step->age_in_widths == 0) {
        weight->last_s = last_old_s;
        weight->shift = CALLTREE_ALL_THE_PAST;
    }
    for (; weight->shift < CALLTREE_ALL_THE_PAST; weight->shift++) {
        uint64_t width_s = UINT64_C(2) << weight->shift, last_s = weight->last_s | (width_s - 1);
        if (last_s > last_old_s || width_s * step->age_in_widths > latest_s - last_s)
            break;
        weight->last_s = (uint32_t)last_s;
    }
}

static void coarsen(struct calltree_weight *weight, const struct step *step, uint32_t latest_s)
{
    bool is_old = latest_s - weight->last_s >= step->recent_s;
    if (is_old)
        widen(weight, step, latest_s);
    if (step->fold >= (is_old ? FOLD_OLD_THREADS : FOLD_THREADS))
        weight->thread = 0;
    if (step->fold == FOLD_PROCESSES)
        weight->process = 0;
}

/* Adds up the equal weights from `first` to `end`, moves them down to `to`, and returns their end.
 */
static size_t add_up(struct calltree *tree, size_t first, size_t end, size_t to)
{
    struct intern keys = {0};
    for (size_t i = first; i < end; i++) {
        uint32_t next = keys.count, number = intern_add(&keys, &tree->weights[i], KEY_BYTES);
        struct calltree_weight *sum = &tree->weights[to + number];
        if (number == next)
            *sum = tree->weights[i];
        else
            tree->saturated |= count_add(&sum->amount, tree->weights[i].amount);
    }
    to += keys.count;
    intern_free(&keys);
    return to;
}

/* News stays apart from what has been saved, so none of this needs saving: the store just keeps
 * finer slices until the next whole save. */
void calltree_compact(struct calltree *tree, size_t most)
{
    for (const struct step *step = steps; step < steps + sizeof steps / sizeof *steps; step++) {
        for (size_t i = 0; i < tree->weight_count; i++)
            coarsen(&tree->weights[i], step, tree->latest_s);
        size_t news = tree->saved.weights;
        tree->saved.weights = add_up(tree, 0, news, 0);
        tree->weight_count = add_up(tree, news, tree->weight_count, tree->saved.weights);
        if (tree->weight_count <= most)
            break;
    }
    tree->compacted_count = tree->weight_count;
}

void calltree_compact_news(struct calltree *tree)
{
    tree->weight_count = add_up(tree, tree->saved.weights, tree->weight_count, tree->saved.weights);
}
