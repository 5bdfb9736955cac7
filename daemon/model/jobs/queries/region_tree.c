#include "daemon/model/jobs/queries/region_tree.h"

#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "daemon/model/calltree/calltree_merge.h"
#include "daemon/model/jobs/model.h"

#define NO_PATH_NAME "(no path)"

uint32_t region_tree_add_node(struct calltree *tree, uint32_t parent, const char *name,
                              uint64_t count, uint64_t self_ns)
{
    name = name[0] ? name : OVERFLOW_NAME;
    struct calltree_place place = {
        .parent = parent, .file = calltree_add_name(tree, "", 0, false), .flags = CALLTREE_REGION};
    place.function = calltree_add_name(tree, name, strlen(name), false);
    uint32_t node = calltree_add_node(tree, &place);
    calltree_add_weight(tree, (struct calltree_weight){.node = node, .amount = self_ns});
    calltree_add_weight(
        tree, (struct calltree_weight){.node = node, .kind = WEIGHT_CALLS, .amount = count});
    return node;
}

void region_tree_add(struct calltree *tree, const struct process *process)
{
    for (size_t s = 0; s < process->stream_count; s++) {
        const struct stream *stream = process->streams[s];
        uint32_t *nodes = alloc_zeroed(stream->paths.count + 1, sizeof *nodes);
        nodes[0] = CALLTREE_ROOT;
        for (size_t i = 0; i < stream->paths.count; i++) {
            const struct call_path *path = &stream->paths.list[i];
            nodes[i + 1] = region_tree_add_node(tree, nodes[path->parent],
                                                stream_region_name(stream, path->region),
                                                path->count, path->self_ns);
        }
        free(nodes);
    }
    if (tree->weight_count > 2 * tree->compacted_count)
        calltree_compact(tree, SIZE_MAX);
}

struct calltree region_tree_build(const struct job *job, const struct process *process)
{
    struct calltree tree = {0};
    if (!process)
        calltree_merge(&tree, &job->paths, job_pace(job));
    for (size_t i = 0; i < job->process_count; i++) {
        job_give_way(job);
        if (process ? job->processes[i] == process : !job->overview)
            region_tree_add(&tree, job->processes[i]);
    }
    return tree;
}

void region_tree_complete(struct calltree *tree, const struct region_list *totals)
{
    uint64_t count = 0, self_ns = 0;
    for (size_t i = 0; i < totals->count; i++) {
        count += totals->rows[i].region.totals.count;
        self_ns += region_self_ns(&totals->rows[i].region.totals);
    }
    for (size_t i = 0; i < tree->weight_count; i++)
        *(tree->weights[i].kind == WEIGHT_CALLS ? &count : &self_ns) -= tree->weights[i].amount;
    if ((int64_t)count > 0 || (tree->weight_count == 0 && self_ns > 0))
        region_tree_add_node(tree, CALLTREE_ROOT, NO_PATH_NAME, count,
                             (uint64_t)max_i64((int64_t)self_ns, 0));
}
