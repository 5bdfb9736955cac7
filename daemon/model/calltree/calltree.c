#include "daemon/model/calltree/calltree.h"

#include <assert.h>
#include <stdlib.h>

#include "common/alloc.h"
#include "common/numbers.h"

uint32_t calltree_add_name(struct calltree *tree, const void *name, size_t size, bool is_label)
{
    uint32_t next = tree->names.count, number = intern_add(&tree->names, name, size);
    if (number == next) {
        tree->labels = alloc_grow(tree->labels, number, sizeof *tree->labels);
        tree->labels[number] = number;
        tree->name_bytes += size;
        tree->label_bytes += is_label ? size : 0;
        tree->cost += 1 + size / BYTES_PER_NAME;
    }
    return number;
}

void calltree_add_label(struct calltree *tree, uint32_t name, uint32_t label)
{
    if (tree->labels[name] != name || label == name)
        return;
    tree->labelled = alloc_grow(tree->labelled, tree->labelled_count, sizeof *tree->labelled);
    tree->labelled[tree->labelled_count++] = name;
    tree->labels[name] = label;
}

uint32_t calltree_add_node(struct calltree *tree, const struct calltree_place *place)
{
    uint32_t next = tree->places.count, node = intern_add(&tree->places, place, sizeof *place);
    if (node == next) {
        uint32_t above = place->parent == CALLTREE_ROOT ? 0 : tree->nodes[place->parent].depth;
        tree->nodes = alloc_grow(tree->nodes, node, sizeof *tree->nodes);
        tree->nodes[node] = (struct calltree_node){*place, above + 1};
        tree->cost++;
    }
    return node;
}

void calltree_add_weight(struct calltree *tree, struct calltree_weight weight)
{
    if (weight.amount == 0)
        return;
    tree->weights = alloc_grow(tree->weights, tree->weight_count, sizeof weight);
    tree->weights[tree->weight_count++] = weight;
    if (weight.last_s > tree->latest_s)
        tree->latest_s = weight.last_s;
}

enum { KEY_BYTES = offsetof(struct calltree_weight, amount) };
static_assert(KEY_BYTES == 16, "a weight's key has padding");

struct step {
    uint32_t recent_s;
    unsigned age_in_widths; /* of an old slice, at least; 0: they are all one */
    enum { FOLD_NONE, FOLD_OLD_THREADS, FOLD_THREADS, FOLD_PROCESSES } fold;
};

enum { STEPS = 6 };

/* What is given up, in order. A profile of one rank is worth more than one of a single second. */
static const struct step steps_of_time[STEPS] = {
    {CALLTREE_RECENT_S, 2, FOLD_NONE},        /* always */
    {CALLTREE_RECENT_S, 1, FOLD_OLD_THREADS}, /* detail of the past */
    {CALLTREE_RECENT_S, 0, FOLD_THREADS},     /* the past's slices, and all threads */
    {0, 0, FOLD_THREADS},                     /* the last minute's slices */
    {0, 0, FOLD_PROCESSES},
    {0, 0, FOLD_PROCESSES},
};

/* A leak shows only in the heap's past, so that goes last. */
static const struct step steps_of_heap[STEPS] = {
    {CALLTREE_RECENT_S, 2, FOLD_NONE},
    {CALLTREE_RECENT_S, 2, FOLD_THREADS},
    {0, 2, FOLD_THREADS},
    {0, 2, FOLD_THREADS},
    {0, 2, FOLD_PROCESSES},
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

static void coarsen(struct calltree_weight *weight, unsigned number, uint32_t latest_s)
{
    const struct step *step =
        &(weight->kind < WEIGHT_ALLOCATED ? steps_of_time : steps_of_heap)[number];
    bool is_old = latest_s - weight->last_s >= step->recent_s;
    if (is_old)
        widen(weight, step, latest_s);
    if (step->fold >= (is_old ? FOLD_OLD_THREADS : FOLD_THREADS))
        weight->thread = 0;
    if (step->fold == FOLD_PROCESSES)
        weight->process = 0;
}

/* Adds up equal weights from `first` to `end`, moves them down to `to`, and returns their end. */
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
    for (unsigned step = 0; step < STEPS; step++) {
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

/* What a callee has is its caller's too, but a count of calls would name the wrong callee. */
void calltree_cut(struct calltree_weight *weight, uint32_t node)
{
    weight->node = weight->kind == WEIGHT_CALLS ? CALLTREE_ROOT : node;
    weight->cut = true;
}

int64_t calltree_start_ms(const struct calltree_weight *weight)
{
    return (int64_t)((uint64_t)weight->last_s >> weight->shift << weight->shift) * 1000;
}

uint32_t calltree_second(int64_t time_ms)
{
    return (uint32_t)clamp_i64(time_ms / 1000, 0, UINT32_MAX);
}

void calltree_free(struct calltree *tree)
{
    intern_free(&tree->names);
    intern_free(&tree->places);
    free(tree->nodes);
    free(tree->labels);
    free(tree->labelled);
    free(tree->weights);
    *tree = (struct calltree){0};
}
