#include "daemon/http/routes/job/region_views.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "common/decimal.h"
#include "daemon/model/calltree/calltree_view.h"
#include "daemon/model/jobs/joining/fold.h"
#include "daemon/model/jobs/queries/region_tree.h"

enum { LISTED_REGIONS = 16 };

struct branch {
    uint32_t node, parent; /* the second is plus one, so that the root is 0 */
    uint64_t total_ns;
};

static int by_parent_then_time(const void *left, const void *right)
{
    const struct branch *a = left, *b = right;
    if (a->parent != b->parent)
        return COMPARE(a->parent, b->parent);
    return a->total_ns != b->total_ns ? COMPARE(b->total_ns, a->total_ns)
                                      : COMPARE(a->node, b->node);
}

struct tree_writer {
    struct bytes *out;
    size_t max_bytes;
    struct calltree_view view;
    struct branch *branches; /* sorted, and ended by one with no parent */
    uint32_t *first_child;   /* a place among those, by `parent` */
};

/* NOLINTNEXTLINE(misc-no-recursion): no tree is deeper than FRAME_MAX_CALLS */
static void append_children(const struct tree_writer *writer, uint32_t parent)
{
    const struct calltree *tree = writer->view.tree;
    struct bytes *out = writer->out;
    const char *separator = "";
    append_text(out, "[");
    for (const struct branch *branch = &writer->branches[writer->first_child[parent]];
         branch->parent == parent && out->size <= writer->max_bytes; branch++) {
        append_format(out, "%s{\"name\":", separator);
        json_print(out,
                   json_text(intern_text(&tree->names, tree->nodes[branch->node].place.function)));
        append_text(out, ",\"count\":");
        append_unsigned(out, writer->view.calls[branch->node]);
        append_text(out, ",\"total_s\":");
        json_print(out, json_seconds(branch->total_ns));
        append_text(out, ",\"self_s\":");
        json_print(out, json_seconds(writer->view.self[branch->node]));
        append_text(out, ",\"children\":");
        append_children(writer, branch->node + 1);
        append_text(out, "}");
        separator = ",";
    }
    append_text(out, "]");
}

int answer_region_tree(const struct question *question, struct region_list *totals,
                       struct reply *reply)
{
    struct calltree tree = region_tree_build(question->job, question->process);
    region_tree_complete(&tree, totals);
    region_list_free(totals);
    struct tree_writer writer = {
        .out = &reply->body,
        .max_bytes = question->max_bytes,
        .branches = alloc_zeroed(tree.places.count + 1, sizeof *writer.branches),
        .first_child = alloc_zeroed(tree.places.count + 1, sizeof *writer.first_child)};
    calltree_view_build(&writer.view, &tree, (struct calltree_selection){0});
    uint32_t count = 0;
    for (uint32_t node = 0; node < tree.places.count; node++)
        if (writer.view.beneath[node] || writer.view.calls[node])
            writer.branches[count++] =
                (struct branch){node, tree.nodes[node].place.parent + 1, writer.view.beneath[node]};
    qsort(writer.branches, count, sizeof *writer.branches, by_parent_then_time);
    writer.branches[count].parent = UINT32_MAX;
    for (uint32_t i = count; i-- > 0;)
        writer.first_child[writer.branches[i].parent] = i;
    append_text(writer.out, "{\"tree\":");
    append_children(&writer, 0);
    append_text(writer.out, "}\n");
    free(writer.branches);
    free(writer.first_child);
    calltree_view_free(&writer.view);
    calltree_free(&tree);
    return reply->body.size > question->max_bytes ? -EMSGSIZE : reply_body(reply, TYPE_JSON);
}

struct layer {
    const char *name;
    uint64_t sum_ns;
    uint64_t *busy_ns; /* for each bin */
    int64_t since_ms;
};

static int heaviest_first(const void *left, const void *right)
{
    const struct layer *a = left, *b = right;
    return a->sum_ns != b->sum_ns ? COMPARE(b->sum_ns, a->sum_ns) : strcmp(a->name, b->name);
}

/* Series that got their place's name late are joined here. Returns how many layers there are. */
static size_t read_layers(const struct question *question, const struct summary *plan,
                          struct layer *layers)
{
    const struct region_bins *all = summary_region_bins(question->job, question->process);
    struct bin *bins = alloc_zeroed(plan->count, sizeof *bins);
    size_t count = 0;
    for (const struct region_series *each = all->list; each < all->list + all->count; each++) {
        const char *name = places_label(&question->job->places, each->name);
        struct layer *layer = layers;
        while (layer < layers + count && strcmp(layer->name, name) != 0)
            layer++;
        if (layer == layers + count)
            layers[count++] = (struct layer){name, 0, alloc_zeroed(plan->count, sizeof(uint64_t)),
                                             each->since_ms};
        if (plan->count > 0)
            series_read(each->busy, plan->start_ms, plan->bin_ms, plan->count, bins);
        for (size_t i = 0; i < plan->count; i++) {
            layer->busy_ns[i] += bins[i].busy_ns;
            layer->sum_ns += bins[i].busy_ns;
        }
    }
    free(bins);
    qsort(layers, count, sizeof *layers, heaviest_first);
    return count;
}

/* Leaves the rest of a bin to the last layer. A thread that was preempted within a call may have
 * told the two a little differently, and then the regions give way. Rounding the running sum makes
 * unsigned chars add up too. */
static void share_bin(struct layer *layers, size_t count, size_t index, struct bin bin,
                      unsigned format)
{
    unsigned __int128 sum_ns = 0, so_far_ns = 0;
    uint64_t before = 0;
    for (size_t i = 0; i < count; i++)
        sum_ns += layers[i].busy_ns[index];
    for (size_t i = 0; i <= count; i++) {
        so_far_ns += layers[i].busy_ns[index];
        uint64_t part_ns =
            (uint64_t)(sum_ns > bin.busy_ns ? so_far_ns * bin.busy_ns / sum_ns : so_far_ns);
        struct bin part = {i < count ? part_ns : bin.busy_ns, bin.alive_ns};
        uint64_t reached = format != FORMAT_UCHAR ? part.busy_ns
                           : bin.alive_ns         ? bin_uchar(part)
                                                  : 0;
        layers[i].busy_ns[index] = reached - before;
        before = reached;
    }
    layers[count].sum_ns |= layers[count].busy_ns[index];
}

static void append_layer(struct bytes *out, const struct layer *layer, const struct summary *plan,
                         unsigned format)
{
    append_text(out, "{\"name\":");
    json_print(out, json_text(layer->name));
    if (layer->since_ms > plan->start_ms) {
        append_text(out, ",\"since_ms\":");
        append_signed(out, layer->since_ms);
    }
    append_text(out, ",\"values\":[");
    for (size_t i = 0; i < plan->count; i++) {
        char *start = (char *)bytes_reserve(out, DECIMAL_MAX_BYTES), *at = start;
        if (i > 0)
            *at++ = ',';
        at = (format == FORMAT_UCHAR ? decimal_unsigned : decimal_seconds)(at, layer->busy_ns[i]);
        out->size += (size_t)(at - start);
    }
    append_text(out, "]}");
}

void append_region_bins(struct bytes *out, const struct question *question,
                        const struct summary *plan, const struct bin *bins)
{
    size_t held = bins ? summary_region_bins(question->job, question->process)->count : 0;
    struct layer *layers = alloc_zeroed(held + 1, sizeof *layers);
    size_t count = held ? read_layers(question, plan, layers) : 0;
    while (count > 0 && (count > LISTED_REGIONS || layers[count - 1].sum_ns == 0))
        free(layers[--count].busy_ns);
    layers[count] = (struct layer){FOLD_NAME, 0, alloc_zeroed(plan->count, sizeof(uint64_t)), 0};
    for (size_t i = 0; bins && i < plan->count; i++)
        share_bin(layers, count, i, bins[i], question->query->format);
    append_text(out, ",\"regions\":[");
    for (size_t i = 0; i <= count; i++) {
        if (layers[i].sum_ns) {
            append_text(out, i ? "," : "");
            append_layer(out, &layers[i], plan, question->query->format);
        }
        free(layers[i].busy_ns);
    }
    append_text(out, "]");
    free(layers);
}
