#include "cli/observe/stall.h"

#include <errno.h>

#include "cli/observe/tree/tasks.h"
#include "common/clock.h"

/* An MPI has threads of its own, which stir now and then. Clocks of running threads lag by a tick.
 */
enum { OTHERS_SHARE = 20 };
#define CLOCK_LAG_NS (20 * NS_PER_MS)

/* A rank goes by the thread that called MPI_Init. Any other process is still while its CPU clock
 * is, apart from libmillimon's own thread. */
static void note_progress(struct member *process, const struct mpi_call *call, int64_t now_ns)
{
    struct progress now = {.since_ns = now_ns, .mark = process->read_cpu_ns},
                    *last = &process->progress;
    if (call) {
        uint64_t turn = call->sequence;
        int64_t own_ns = tasks_cpu_ns(process, call->tid);
        now.mark = turn % 2 ? -(int64_t)turn : own_ns;
        now.others_ns = clock_read_ns(process->clock) - own_ns;
    } else if (process->helper_tid) {
        /* The helper may run between the readings, and rests much longer than they take. */
        for (int tries = 0; tries < 3 && (tries == 0 || now.mark != last->mark); tries++)
            now.mark = clock_read_ns(process->clock) - tasks_cpu_ns(process, process->helper_tid);
    }
    if (!last->since_ns || now.mark != last->mark ||
        now.others_ns - last->others_ns > CLOCK_LAG_NS + (now_ns - last->since_ns) / OTHERS_SHARE)
        *last = now;
}

/* Whoever started ranks only attends to them, in whatever way. */
static void mark_launchers(const struct stillness *stall, const struct tree *tree)
{
    for (struct member *process = tree->processes; process; process = process->hh.next)
        process->progress.is_launcher = false;
    for (const struct member *process = tree->processes; process; process = process->hh.next)
        if (!process->end_ns && wait_find_call(stall->mailbox, process))
            for (struct member *above = process->parent; above; above = above->parent)
                above->progress.is_launcher = true;
}

static bool counts(const struct member *process)
{
    return !process->end_ns && !process->progress.is_launcher;
}

/* Returns 1 if no thread of it will move by itself, else 0 or a negative errno. An MPI's own
 * threads poll with time limits, so beside a rank's first only a plain sleep counts, outside MPI
 * calls. */
static int is_stuck(const struct member *process, const struct mpi_call *call)
{
    struct pids tids = {0};
    int result = 1;
    if (call && call->sequence % 2)
        procfs_append(&tids, call->tid);
    else
        tasks_list(process, &tids);
    for (size_t i = 0; i < tids.count && result > 0; i++) {
        struct wait wait;
        int error = wait_read(process, tids.items[i], call, &wait);
        bool moves = call && call->tid != tids.items[i] ? wait.is_nap : wait.state < THREAD_CHILD;
        result = error == -ESRCH ? result : error ? error : !moves;
    }
    free(tids.items);
    return result;
}

static bool survey(const struct stillness *stall, const struct tree *tree, struct uplink *uplink)
{
    int refusal = 0;
    for (const struct member *process = tree->processes; process; process = process->hh.next) {
        int result =
            counts(process) ? is_stuck(process, wait_find_call(stall->mailbox, process)) : 1;
        if (result == 0)
            return false;
        refusal = result < 0 ? -result : refusal;
    }
    if (refusal)
        uplink_notify(
            uplink, "stall",
            "the job stood still, but whether it was stalled or only asleep is not known: %s",
            wait_explain(refusal));
    return !refusal;
}

static void tell(struct uplink *uplink, int64_t time_ns, bool is_over)
{
    struct frame_stall frame = {.time_ns = time_ns, .is_over = is_over};
    uplink_queue(uplink, FRAME_STALL, &frame, sizeof frame, NULL, 0);
}

bool stall_check(struct stillness *stall, struct tree *tree, struct uplink *uplink, int64_t now_ns)
{
    if (stall->generation != tree->generation || tree->overflowed || tree->hides)
        stall->regrouped_ns = now_ns;
    stall->generation = tree->generation;
    if (stall->mailbox)
        mark_launchers(stall, tree);
    int64_t since_ns = stall->regrouped_ns;
    for (struct member *process = tree->processes; process; process = process->hh.next) {
        if (counts(process)) {
            note_progress(process, wait_find_call(stall->mailbox, process), now_ns);
            since_ns = max_i64(since_ns, process->progress.since_ns);
        }
    }
    /* Nothing has run since the last survey, so that still holds. */
    if (since_ns == stall->surveyed_ns)
        return false;
    if (stall->is_stalled)
        tell(uplink, now_ns, true);
    stall->is_stalled = false;
    if (now_ns - since_ns < stall->patience_ns)
        return false;
    stall->surveyed_ns = since_ns;
    stall->is_stalled = survey(stall, tree, uplink);
    stall_repeat(stall, uplink);
    return stall->is_stalled;
}

void stall_repeat(const struct stillness *stall, struct uplink *uplink)
{
    if (stall->is_stalled)
        tell(uplink, stall->surveyed_ns, false);
}
