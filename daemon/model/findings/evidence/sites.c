#include "daemon/model/findings/evidence/sites.h"

#include <stdlib.h>

#include "common/alloc.h"

enum { STRETCHES = 3 };

/* As shares of the span. An old slice of time starts at most 1.5 times as long ago as the next, so
 * one starts within each stretch. */
static const double stretch_edges[STRETCHES + 1] = {0.2, 0.5, 0.75, 1};

/* Of its share of the gain, which sampling and slices blur. */
#define STEADY_LEAST 0.25

struct sites {
    const struct calltree *tree;
    uint32_t *own; /* for each node, the one that is most the user's own among it and its callers */
    uint32_t *of_node; /* and the number of that one's line */
    uint32_t count;
    double *amounts; /* by node */
};

static struct sites sites_build(const struct calltree *tree)
{
    size_t nodes = tree->places.count;
    struct sites sites = {tree, alloc_zeroed(nodes, sizeof(uint32_t)),
                          alloc_zeroed(nodes, sizeof(uint32_t)), 0,
                          alloc_zeroed(nodes, sizeof(double))};
    struct intern lines = {0};
    for (uint32_t node = 0; node < nodes; node++) {
        const struct calltree_place *place = &tree->nodes[node].place;
        uint32_t above = place->parent == CALLTREE_ROOT ? node : sites.own[place->parent];
        uint32_t key[] = {tree->labels[place->function], place->file, place->line};
        bool is_own =
            trail_ownership(place->flags) >= trail_ownership(tree->nodes[above].place.flags);
        sites.own[node] = is_own ? node : above;
        sites.of_node[node] = is_own ? intern_add(&lines, key, sizeof key) : sites.of_node[above];
    }
    sites.count = lines.count;
    intern_free(&lines);
    return sites;
}

static uint32_t largest_owner(const struct sites *sites, uint32_t number, unsigned kind)
{
    struct intern owners = {0};
    double *amounts = alloc_zeroed(sites->tree->weight_count, sizeof *amounts);
    uint32_t *processes = alloc_zeroed(sites->tree->weight_count + 1, sizeof *processes), best = 0;
    for (size_t i = 0; i < sites->tree->weight_count; i++) {
        const struct calltree_weight *weight = &sites->tree->weights[i];
        int sign = (weight->kind == kind) - (kind >= WEIGHT_ALLOCATED && weight->kind == kind + 1);
        if (!sign || weight->node == CALLTREE_ROOT || sites->of_node[weight->node] != number)
            continue;
        uint32_t owner = intern_add(&owners, &weight->process, sizeof weight->process);
        processes[owner] = weight->process;
        amounts[owner] += sign * (double)weight->amount;
    }
    for (uint32_t owner = 0; owner < owners.count; owner++)
        best = amounts[owner] > amounts[best] ? owner : best;
    uint32_t process = processes[best];
    intern_free(&owners);
    free(processes);
    free(amounts);
    return process;
}

/* Of those that are not `left_out`, which may be NULL. Frees the sites. `kind` is of the weights
 * that raise the amounts; for the heap, the next kind lowers them. */
static struct site choose(struct sites *sites, const bool *left_out, unsigned kind)
{
    struct site best = {0};
    uint32_t number = 0, nodes = sites->tree->places.count;
    double *sums = alloc_zeroed(sites->count, sizeof *sums), most = 0;
    for (uint32_t node = 0; node < nodes; node++) {
        sums[sites->of_node[node]] += sites->amounts[node];
        best.all += sites->amounts[node];
    }
    for (uint32_t i = 0; i < sites->count; i++) {
        if (sums[i] > best.amount && !(left_out && left_out[i])) {
            best.amount = sums[i];
            number = i;
        }
    }
    for (uint32_t node = 0; node < nodes; node++) {
        if (sites->of_node[node] == number && sites->amounts[node] > most) {
            most = sites->amounts[node];
            best.node = sites->own[node];
        }
    }
    best.process = best.amount > 0 ? largest_owner(sites, number, kind) : 0;
    free(sums);
    free(sites->own);
    free(sites->of_node);
    free(sites->amounts);
    return best;
}

struct site site_heaviest(const struct calltree *tree, struct calltree_selection selection,
                          uint32_t flags)
{
    struct sites sites = sites_build(tree);
    struct calltree_view view;
    calltree_view_build(&view, tree, selection);
    for (uint32_t node = 0; node < tree->places.count; node++)
        if ((tree->nodes[node].place.flags & flags) == flags)
            sites.amounts[node] = (double)view.self[node];
    calltree_view_free(&view);
    return choose(&sites, NULL,
                  selection.kind == CALLTREE_HEAP_PEAK ? WEIGHT_PEAK_RISE
                  : selection.kind == CALLTREE_HEAP    ? WEIGHT_ALLOCATED
                                                       : selection.kind);
}

static int sign_of(const struct calltree_weight *weight, const struct heap_span *span)
{
    /* What was cut short may have been allocated at one node and freed at another. */
    if (weight->cut || weight->node == CALLTREE_ROOT ||
        (span->process && weight->process != span->process))
        return 0;
    return (weight->kind == WEIGHT_ALLOCATED) - (weight->kind == WEIGHT_FREED) -
           (weight->kind == WEIGHT_ABANDONED && !span->process);
}

/* A slice counts where it starts. Spread over its width, one allocation would look steady. */
struct site site_growing(const struct calltree *tree, struct heap_span span, bool is_steady)
{
    struct sites sites = sites_build(tree);
    double(*gains)[STRETCHES] = alloc_zeroed(sites.count, sizeof *gains);
    bool *is_unsteady = alloc_zeroed(sites.count, sizeof *is_unsteady);
    for (size_t i = 0; i < tree->weight_count; i++) {
        const struct calltree_weight *weight = &tree->weights[i];
        double at = (double)(calltree_start_ms(weight) - span.since_ms) /
                    (double)max_i64(span.until_ms - span.since_ms, 1);
        double gain = sign_of(weight, &span) * (double)weight->amount;
        if (gain == 0 || at < stretch_edges[0] || at > 1)
            continue;
        sites.amounts[weight->node] += gain;
        gains[sites.of_node[weight->node]][(at >= stretch_edges[1]) + (at >= stretch_edges[2])] +=
            gain;
    }
    for (uint32_t i = 0; is_steady && i < sites.count; i++) {
        double rate = (gains[i][0] + gains[i][1] + gains[i][2]) / (1 - stretch_edges[0]);
        for (int k = 0; k < STRETCHES; k++)
            is_unsteady[i] |=
                gains[i][k] < STEADY_LEAST * rate * (stretch_edges[k + 1] - stretch_edges[k]);
    }
    struct site site = choose(&sites, is_unsteady, WEIGHT_ALLOCATED);
    free(is_unsteady);
    free(gains);
    return site;
}
