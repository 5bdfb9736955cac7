#include "daemon/model/findings/evidence/crew.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "common/alloc.h"
#include "daemon/model/calltree/calltree_view.h"
#include "daemon/model/calltree/trail.h"

#define NEARLY_ALL 0.9

static uint64_t hash_name(const char *name)
{
    uint64_t hash = 0;
    for (; name && *name; name++)
        hash = isdigit((unsigned char)*name) ? hash : hash * 131 + (unsigned char)*name;
    return hash;
}

static struct worker worker_of_thread(const struct thread *thread)
{
    if (!thread->busy)
        return (struct worker){0};
    double end_ns = (double)series_end_ms(thread->busy) * NS_PER_MS;
    return (struct worker){thread->tid, hash_name(thread->name), (double)thread->cursor.busy_ns,
                           end_ns - (double)thread->cursor.alive_ns, .end_ns = end_ns};
}

struct crew crew_of(const struct process *process)
{
    const struct stream *stream = process_own_stream(process);
    const struct tasks *tasks = &process->tasks;
    struct crew crew = {process, .stream = stream && stream->thread_count > 1 ? stream : NULL};
    crew.count = crew.stream ? stream->thread_count : tasks->count;
    crew.list = alloc_zeroed(crew.count, sizeof *crew.list);
    double cpu_ns = (double)process_cpu_ns(process), samples = 0;
    /* Only an observer measures that wait, which in a region is busy time without CPU time. */
    int64_t wait_ns = process->usage.peak[USAGE_CPU_WAIT_NS];
    crew.most_cpu_wait_ns =
        wait_ns >= 0 ? (double)wait_ns : fmax((double)process_busy_ns(process) - cpu_ns, 0);
    for (size_t i = 0; crew.stream && i < crew.count; i++)
        crew.list[i] = worker_of_thread(&stream->threads[i]);
    for (size_t i = 0; !crew.stream && i < crew.count; i++)
        samples += (double)tasks->list[i].samples;
    /* A task's own CPU time lacks what it did after its last reading. */
    for (size_t i = 0; samples > 0 && cpu_ns > 0 && i < crew.count; i++) {
        const struct kernel_task *task = &tasks->list[i];
        crew.list[i] = (struct worker){
            task->tid, 0, fmax(cpu_ns * (double)task->samples / samples, (double)task->cpu_ns),
            (double)task->first_ms * NS_PER_MS, .end_ns = (double)task->last_ms * NS_PER_MS};
    }
    return crew;
}

static double share_busy_ns(const struct region_share *share)
{
    return share ? (double)share->self_ns - (double)share->idle_ns : 0;
}

/* A thread's work: all of it, and both its own and the compared one's in what they have in common.
 */
struct overlap {
    double all, own, other;
};

/* Reading each thread's part of each region is slow, so it waits until enough is unread. */
static void read_shares(const struct crew *crew, size_t place)
{
    double read_ns = 0;
    for (size_t r = 0; r < crew->stream->region_count; r++)
        read_ns += share_busy_ns(region_find_share(&crew->stream->regions[r], place));
    if (read_ns < NEARLY_ALL * crew->list[place].busy_ns)
        process_refresh(crew->process, REFRESH_HISTOGRAMS);
}

/* Alike are those whose common regions hold nearly all of either's finished spans. */
static char *compare_regions(struct crew *crew, size_t place, struct overlap *overlaps)
{
    const struct stream *stream = crew->stream;
    size_t heaviest = 0;
    double most_ns = 0;
    read_shares(crew, place);
    for (size_t r = 0; r < stream->region_count; r++) {
        const struct region *region = &stream->regions[r];
        double other_ns = share_busy_ns(region_find_share(region, place));
        heaviest = other_ns > most_ns ? r : heaviest;
        most_ns = fmax(most_ns, other_ns);
        for (size_t i = 0; i < region->share_count; i++) {
            const struct region_share *share = &region->shares[i];
            if (share->thread >= crew->count)
                continue;
            overlaps[share->thread].all += share_busy_ns(share);
            overlaps[share->thread].own += other_ns > 0 ? share_busy_ns(share) : 0;
            overlaps[share->thread].other += other_ns;
        }
    }
    for (size_t i = 0; i < crew->count; i++)
        crew->list[i].is_alike = overlaps[i].all > crew->list[i].busy_ns / 2 &&
                                 overlaps[i].own >= NEARLY_ALL * overlaps[i].all &&
                                 overlaps[i].other >= NEARLY_ALL * overlaps[place].all;
    return crew->list[place].is_alike ? alloc_text(stream_region_name(stream, heaviest)) : NULL;
}

/* The longest path that has nearly all of the samples and ends in the user's own code. Without
 * lines, or in an interpreter, threads of any role may have one path. */
static const struct calltree_group *find_trunk(const struct calltree_groups *paths,
                                               const struct calltree_view *view)
{
    const struct calltree_group *trunk = NULL;
    for (size_t i = 0; view->total > 0 && i < paths->count; i++)
        if ((double)paths->list[i].total >= NEARLY_ALL * (double)view->total &&
            trail_ownership(view->tree->nodes[paths->list[i].node].place.flags) == 2)
            trunk = &paths->list[i];
    return trunk;
}

/* Alike are those with most of their samples on its trunk. */
static char *compare_stacks(struct crew *crew, size_t place, struct overlap *overlaps)
{
    const struct calltree *tree = &crew->process->job->calltree;
    struct calltree_selection one = {.process = (uint32_t)(crew->process->index + 1),
                                     .thread = (uint16_t)(place + 1)};
    struct calltree_view view;
    struct calltree_groups paths;
    calltree_view_build(&view, tree, one);
    calltree_groups_build(&paths, &view, GROUP_PATHS, NULL);
    const struct calltree_group *trunk = find_trunk(&paths, &view);
    for (size_t i = 0; trunk && i < tree->weight_count; i++) {
        const struct calltree_weight *weight = &tree->weights[i];
        if (weight->kind != WEIGHT_CPU || weight->process != one.process || !weight->thread ||
            weight->thread > crew->count)
            continue;
        uint32_t node = weight->node;
        while (node != CALLTREE_ROOT && paths.of_node[node] != trunk->number)
            node = tree->nodes[node].place.parent;
        overlaps[weight->thread - 1].all += (double)weight->amount;
        overlaps[weight->thread - 1].own += node == CALLTREE_ROOT ? 0 : (double)weight->amount;
    }
    for (size_t i = 0; i < crew->count; i++)
        crew->list[i].is_alike = overlaps[i].own > overlaps[i].all / 2;
    char *name =
        trunk ? alloc_text(trail_place(&(struct trail){1, {{trunk->function, "", 0, 0}}}).text)
              : NULL;
    calltree_groups_free(&paths);
    calltree_view_free(&view);
    return name;
}

char *crew_compare(struct crew *crew, size_t place)
{
    struct overlap *overlaps = alloc_zeroed(crew->count, sizeof *overlaps);
    char *name = (crew->stream ? compare_regions : compare_stacks)(crew, place, overlaps);
    free(overlaps);
    return name;
}
