#include "daemon/model/findings/evidence/captures.h"

#include <stdlib.h>

#include "common/alloc.h"

/* Ending a job takes a moment, in which it stirs; and observers hear of one thing a moment apart.
 */
enum { MOMENT_MS = 3000 };

#define THREAD_STATE_WORD(name, word) word,

const char *const capture_reason_names[CAPTURE_REASONS] = {"stall", "crash", "request", "signal"};
const char *const thread_state_names[THREAD_STATE_COUNT] = {THREAD_STATES(THREAD_STATE_WORD)};

/* From when on the job only reacted to being ended. */
static int64_t ended_ms(const struct job *job, const struct life *life)
{
    int64_t time_ms = life->end_ms - MOMENT_MS;
    for (size_t i = 0; i < job->sightings.count; i++)
        if (job->sightings.list[i].reason == CAPTURE_SIGNAL)
            time_ms = max_i64(time_ms, job->sightings.list[i].time_ms);
    return time_ms;
}

struct stall job_stall(const struct job *job, int64_t now_ms)
{
    const struct life *life = &job->info.life;
    struct stall stall = {INT64_MAX, 0, job_until(job, life, now_ms)};
    if (life->state == STATE_FINISHED && life->exit_code == 0)
        return (struct stall){0};
    for (size_t i = 0; i < job->process_count; i++) {
        const struct process *process = job->processes[i];
        bool runs = process->life.state == STATE_RUNNING;
        bool is_unobserved = runs && !process->observer && !process->left_tree && !process->folded;
        if (!is_unobserved && (!process_is_root(process) ||
                               (!runs && process->life.end_ms < stall.until_ms - MOMENT_MS)))
            continue;
        if (!process->stalled_ms ||
            (process->resumed_ms && (runs || process->resumed_ms < ended_ms(job, &process->life))))
            return (struct stall){0};
        stall.first_ms = min_i64(stall.first_ms, process->stalled_ms);
        stall.since_ms = max_i64(stall.since_ms, process->stalled_ms);
    }
    return stall.since_ms ? stall : (struct stall){0};
}

static int by_reason_then_age(const void *left, const void *right)
{
    const struct sighting *a = left, *b = right;
    return a->reason != b->reason ? COMPARE(a->reason, b->reason) : COMPARE(b->time_ms, a->time_ms);
}

static int by_group(const void *left, const void *right)
{
    const struct captured *a = left, *b = right;
    const int64_t differences[] = {COMPARE(b->time_ms, a->time_ms),
                                   COMPARE(a->capture, b->capture),
                                   COMPARE(b->seen.state, a->seen.state),
                                   COMPARE(a->seen.stack, b->seen.stack),
                                   COMPARE(a->seen.who.rank, b->seen.who.rank),
                                   COMPARE(a->seen.tid, b->seen.tid)};
    size_t i = 0;
    while (i + 1 < sizeof differences / sizeof *differences && differences[i] == 0)
        i++;
    return (int)differences[i];
}

/* Whether its process is in the capture already, as seen at another moment. */
static bool comes_again(struct intern *processes, int64_t *times_ms, const struct sighting *seen)
{
    uint64_t key[] = {(uintptr_t)seen->who.host, seen->who.pid};
    uint32_t next = processes->count, number = intern_add(processes, key, sizeof key);
    times_ms[number] = number == next ? seen->time_ms : times_ms[number];
    return times_ms[number] != seen->time_ms;
}

struct captures captures_build(const struct job *job, const struct stall *stall)
{
    size_t count = job->sightings.count;
    struct captured *list = alloc_zeroed(count, sizeof *list);
    int64_t *times_ms = alloc_zeroed(count, sizeof *times_ms);
    struct intern processes = {0};
    for (size_t i = 0; i < count; i++)
        list[i].seen = job->sightings.list[i];
    qsort(list, count, sizeof *list, by_reason_then_age);
    for (size_t i = 0, first = 0; i < count; i++) {
        const struct sighting *seen = &list[i].seen, *newest = &list[first].seen;
        bool lasts =
            seen->reason == CAPTURE_STALL && stall->since_ms && seen->time_ms >= stall->first_ms;
        if (seen->reason != newest->reason ||
            (!lasts && seen->time_ms < newest->time_ms - MOMENT_MS) ||
            comes_again(&processes, times_ms, seen)) {
            first = i;
            intern_free(&processes);
            comes_again(&processes, times_ms, seen);
        }
        list[i].capture = (uint32_t)first;
        list[i].time_ms = list[first].seen.time_ms;
    }
    intern_free(&processes);
    free(times_ms);
    qsort(list, count, sizeof *list, by_group);
    return (struct captures){list, count};
}

size_t captures_group_end(const struct captures *captures, size_t first)
{
    const struct captured *list = captures->list;
    size_t end = first + 1;
    while (end < captures->count && list[end].capture == list[first].capture &&
           list[end].seen.state == list[first].seen.state &&
           list[end].seen.stack == list[first].seen.stack)
        end++;
    return end;
}
