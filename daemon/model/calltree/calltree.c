#include "daemon/model/calltree/calltree.h"

#include <stdlib.h>

#include "common/alloc.h"
#include "common/numbers.h"

const struct calltree_kind_row calltree_kinds[CALLTREE_KINDS] = {
    [CALLTREE_CPU] = {"cpu", "samples", .inclusive = true},
    [CALLTREE_CALLS] = {"calls", "calls", .inclusive = false},
};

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

void calltree_cut(struct calltree_weight *weight, uint32_t node)
{
    weight->node = calltree_kinds[weight->kind].inclusive ? node : CALLTREE_ROOT;
    weight->cut = true;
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
