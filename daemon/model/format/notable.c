#include "daemon/model/format/notable.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>

#include "common/alloc.h"
#include "daemon/model/findings/growth.h"

/* Each gives NaN for a process that is not of its kind. */
typedef double scorer(const struct process *process);

static double by_cpu(const struct process *process)
{
    return (double)process_cpu_ns(process);
}

static double by_rss(const struct process *process)
{
    return (double)process->usage.peak[USAGE_RSS_KB];
}

static double by_end(const struct process *process)
{
    return process->life.state == STATE_RUNNING ? INFINITY : (double)process->life.end_ms;
}

/* Crashes, other deaths, then exit codes; the earliest of each first. */
static double by_failure(const struct process *process)
{
    const struct life *life = &process->life;
    if (life->state != STATE_KILLED && life->exit_code <= 0)
        return NAN;
    int kind = life_is_crash(life) + (life->state == STATE_KILLED && life->signal != SIGPIPE);
    return ldexp(kind, 48) - (double)life->end_ms;
}

static double by_growth(const struct process *process)
{
    struct growth growth = growth_by_event(process->figures, EVENTS_LEAK_FROM);
    return 4.0 * growth.verdict + atan(growth.fit.slope);
}

static double by_telling(const struct process *process)
{
    const struct stream *stream = process_own_stream(process);
    bool tells = process->figures->count > 0 || process->phases.count > 0;
    for (size_t i = 0; stream && i < stream->thread_count; i++)
        tells |= stream->threads[i].depth > 0;
    return tells ? 0 : NAN;
}

struct scored {
    double score;
    size_t place;
};

static int compare_scores(const void *left, const void *right)
{
    const struct scored *a = left, *b = right;
    if (a->score != b->score)
        return a->score > b->score ? -1 : 1;
    return (a->place > b->place) - (a->place < b->place);
}

static void choose_best(struct process **processes, size_t count, scorer *score, size_t most,
                        bool *chosen)
{
    struct scored *list = alloc_zeroed(count, sizeof *list);
    size_t scored = 0;
    for (size_t i = 0; i < count; i++) {
        list[scored] = (struct scored){processes[i]->folded ? NAN : score(processes[i]), i};
        scored += !isnan(list[scored].score);
    }
    qsort(list, scored, sizeof *list, compare_scores);
    for (size_t i = 0; i < scored && i < most; i++)
        chosen[list[i].place] = true;
    free(list);
}

size_t notable_first(struct process **processes, size_t count, struct notable_limits limits)
{
    static scorer *const rankings[] = {by_cpu, by_rss, by_end, by_failure, by_growth};
    if (count <= limits.whole)
        return count;
    bool *chosen = alloc_zeroed(count, sizeof *chosen);
    choose_best(processes, count, by_telling, limits.telling, chosen);
    for (size_t i = 0; i < sizeof rankings / sizeof rankings[0]; i++)
        choose_best(processes, count, rankings[i], limits.ranked, chosen);
    size_t listed = 0;
    for (size_t i = 0; i < count; i++) {
        struct process *process = processes[i];
        if (chosen[i]) {
            processes[i] = processes[listed];
            processes[listed++] = process;
        }
    }
    free(chosen);
    return listed;
}
