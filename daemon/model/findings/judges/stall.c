/* The finding for a job that makes no progress. */
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "daemon/model/findings/finding.h"

enum { MOST_PLACES = 3 };

static const char *const waits_for[THREAD_STATE_COUNT] = {[THREAD_CHILD] = "for a child ",
                                                          [THREAD_JOIN] = "for a thread ",
                                                          [THREAD_SIGNAL] = "for a signal ",
                                                          [THREAD_LOCK] =
                                                              "for a lock or condition ",
                                                          [THREAD_READ] = "to read ",
                                                          [THREAD_WRITE] = "to write ",
                                                          [THREAD_POLL] = "for input or output ",
                                                          [THREAD_KERNEL] = "",
                                                          [THREAD_MPI] = ""};

struct group {
    const struct sighting *first;
    size_t threads;
    int interest;
};

/* Whoever waits for a child or a thread only waits for the trouble, and so does a launcher. */
static int interest_of(const struct job *job, const struct sighting *seen, bool has_mpi)
{
    struct trail trail;
    sightings_trail(&job->sightings, seen->stack, &trail);
    trail_trim(&trail);
    bool is_second_hand = seen->state <= THREAD_SIGNAL || (has_mpi && seen->who.rank < 0);
    int ownership = seen->state == THREAD_MPI ? 2 : trail_ownership(trail.frames[0].flags);
    return !waits_for[seen->state] ? 0
           : is_second_hand        ? 1
                                   : 2 + (has_mpi ? ownership > 0 : ownership);
}

/* The most telling come first, and of those the smallest. */
static int compare_groups(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    if (a->interest != b->interest)
        return COMPARE(b->interest, a->interest);
    return a->threads != b->threads ? COMPARE(a->threads, b->threads)
                                    : COMPARE(a->first->tid, b->first->tid);
}

static void say_wait(struct finding *finding, const struct job *job, const struct sighting *seen,
                     struct trail *trail)
{
    sightings_trail(&job->sightings, seen->stack, trail);
    if (seen->state == THREAD_MPI) {
        const char *call = trail->frames[0].function;
        finding_say(finding, "for %.30s ", call + (call[0] == 'P'));
    }
    trail_trim(trail);
    finding_say(finding, "%sin %s", waits_for[seen->state], trail_place(trail).text);
}

/* Stacks that differ only in the runtime or further out read alike. */
static size_t merge_groups(const struct job *job, struct group *groups, size_t count)
{
    struct intern places = {0};
    for (size_t i = 0; i < count; i++) {
        struct finding words = {0};
        struct trail trail;
        say_wait(&words, job, groups[i].first, &trail);
        finding_say(&words, " %d", groups[i].interest);
        uint32_t next = places.count,
                 number = intern_add(&places, words.summary, strlen(words.summary));
        if (number == next)
            groups[number] = groups[i];
        else
            groups[number].threads += groups[i].threads;
    }
    count = places.count;
    intern_free(&places);
    return count;
}

/* Those of the stall's own capture that tell most. */
static size_t find_groups(const struct verdicts *verdicts, const struct captures *captures,
                          struct group *groups, bool *has_mpi)
{
    size_t first = 0, count = 0;
    while (first < captures->count && captures->list[first].seen.reason != CAPTURE_STALL)
        first++;
    for (size_t i = first, end;
         i < captures->count && captures->list[i].time_ms >= verdicts->stall.first_ms &&
         captures->list[i].capture == captures->list[first].capture;
         i = end) {
        end = captures_group_end(captures, i);
        groups[count++] = (struct group){&captures->list[i].seen, end - i, 0};
        *has_mpi |= captures->list[i].seen.state == THREAD_MPI;
    }
    for (size_t i = 0; i < count; i++)
        groups[i].interest = interest_of(verdicts->job, groups[i].first, *has_mpi);
    count = merge_groups(verdicts->job, groups, count);
    qsort(groups, count, sizeof *groups, compare_groups);
    size_t kept = 0;
    while (kept < count && groups[kept].interest > 0 && groups[kept].interest == groups[0].interest)
        kept++;
    return kept;
}

static void describe(struct finding *finding, const struct job *job, const struct group *group,
                     bool has_mpi, struct trail *trail)
{
    const struct sighting *seen = group->first;
    if (group->threads > 1)
        finding_say(finding, "%zu %s wait ", group->threads, has_mpi ? "ranks" : "threads");
    else if (has_mpi)
        finding_say(finding, "rank %d waits ", seen->who.rank);
    else
        finding_say(finding, "one thread waits ");
    say_wait(finding, job, seen, trail);
}

bool judge_stall(const struct verdicts *verdicts, struct finding *finding)
{
    const struct job *job = verdicts->job;
    const struct stall *stall = &verdicts->stall;
    if (!stall->since_ms)
        return false;
    struct captures captures = captures_build(job, stall);
    struct group *groups = alloc_zeroed(captures.count, sizeof *groups);
    bool has_mpi = false, runs = job->info.life.state == STATE_RUNNING;
    size_t count = find_groups(verdicts, &captures, groups, &has_mpi);
    double seconds = (double)(stall->until_ms - stall->since_ms) / 1000;
    bool differs = has_mpi && count > 1 && groups[0].threads < groups[count - 1].threads;
    *finding = (struct finding){
        .cost = COST_OF_STALL,
        .advice =
            differs ? "Look at the rank that is named first: it differs from the others."
            : has_mpi
                ? "Check that these calls match those of the other ranks, on other nodes too."
                : "Look for who should end each wait, such as for two locks that are taken in "
                  "opposite order.",
        .who = count ? groups[0].first->who : (struct who){0},
        .evidence = {{"stalled_s", seconds}, {"places", (double)count}}};
    finding_say(finding,
                runs ? "The job has made no progress for %s"
                     : "The job made no progress for its last %s",
                ending_duration(seconds).text);
    for (size_t i = 0; i < count && i < MOST_PLACES; i++) {
        struct trail other;
        finding_say(finding, i == 0 ? ": " : i + 1 == count ? ", and " : ", ");
        describe(finding, job, &groups[i], has_mpi, i == 0 ? &finding->at : &other);
    }
    finding_say(finding, count > MOST_PLACES ? ", and others elsewhere." : ".");
    free(groups);
    free(captures.list);
    return true;
}
