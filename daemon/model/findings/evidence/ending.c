#include "daemon/model/findings/evidence/ending.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "common/utf8.h"

enum {
    LIMIT_EARLY_MS = 5000, /* clocks differ, and the last sign of life comes before the end */
    KILL_WAIT_MS = 60000,  /* from a batch system's SIGTERM to its SIGKILL, at most sites */
    WARNING_LASTS_MS = 360000,
    OOM_LASTS_MS = 60000,
    /* A later boot is likelier to be routine than to be why a batch job is gone. */
    REBOOT_MOST_MS = 3600000,
    FULL_PERCENT = 95,
    ID_BYTES = 64,
};

const char *const cause_names[CAUSES] = {
    [CAUSE_MEMORY] = "out_of_memory",
    [CAUSE_TIME_LIMIT] = "time_limit",
    [CAUSE_REBOOT] = "reboot",
    [CAUSE_CANCELLED] = "cancelled",
    [CAUSE_BATCH_SYSTEM] = "batch_system",
    [CAUSE_KILLED] = "killed",
};

struct duration ending_duration(double seconds)
{
    struct duration duration;
    if (seconds < 120)
        snprintf(duration.text, sizeof duration.text, "%.0f s", fmax(seconds, 0));
    else if (seconds < 7200)
        snprintf(duration.text, sizeof duration.text, "%.0f min", seconds / 60);
    else if (seconds < 4 * 86400)
        snprintf(duration.text, sizeof duration.text, "%g h", round(seconds / 360) / 10);
    else
        snprintf(duration.text, sizeof duration.text, "%g days", round(seconds / 8640) / 10);
    return duration;
}

/* How things stood at the job's end, or when it was last seen. */
struct scene {
    const struct job *job;
    int64_t at_ms;
    int64_t warned_ms; /* the first warning that still counts; or 0 */
    bool is_terminated, is_at_limit;
    bool is_lost; /* nobody saw it end */
};

/* That of the node which is likeliest to run still. */
static enum absence absence_of(const struct job *job)
{
    enum absence least = job->node_count ? ABSENCE_CERTAIN : job->clues.absence;
    for (size_t i = 0; i < job->node_count; i++)
        if (job->nodes[i]->info.life.state == STATE_RUNNING && job->nodes[i]->clues.absence < least)
            least = job->nodes[i]->clues.absence;
    return least;
}

static bool is_within(int64_t time_ms, int64_t span_ms, int64_t at_ms)
{
    return time_ms && time_ms >= at_ms - span_ms;
}

static bool is_lost(const struct scene *scene)
{
    const struct job *job = scene->job;
    if (job->info.life.state != STATE_RUNNING)
        return job->info.life.state == STATE_VANISHED;
    /* The more an end was to be expected, the less silence it takes to believe in one. */
    if (scene->is_at_limit || scene->warned_ms)
        return absence_of(job) >= ABSENCE_BRIEF;
    return absence_of(job) >= (job->request.batch_job ? ABSENCE_LONG : ABSENCE_CERTAIN);
}

static struct scene scene_of(const struct job *job, int64_t now_ms)
{
    const struct clues *clues = &job->clues;
    struct scene scene = {job, .at_ms = job_until(job, &job->info.life, now_ms)};
    scene.is_terminated = is_within(clues->terminated_ms, WARNING_LASTS_MS, scene.at_ms);
    if (scene.is_terminated)
        scene.warned_ms = clues->terminated_ms;
    else if (is_within(clues->orphaned_ms, WARNING_LASTS_MS, scene.at_ms))
        scene.warned_ms = clues->orphaned_ms;
    int64_t deadline_ms = job->request.deadline_ms;
    int64_t told_ms = scene.is_terminated ? scene.warned_ms : scene.at_ms - KILL_WAIT_MS;
    scene.is_at_limit = deadline_ms && scene.at_ms >= deadline_ms - LIMIT_EARLY_MS &&
                        told_ms <= deadline_ms + ENDING_LIMIT_LATE_MS;
    scene.is_lost = is_lost(&scene);
    return scene;
}

/* A shell or a launcher turns its child's signal into an exit code. */
static bool was_stopped(const struct life *life)
{
    int signal = life->state == STATE_KILLED ? life->signal : life->exit_code - 128;
    return signal == SIGTERM || signal == SIGKILL;
}

/* A launcher answers the failure of one rank by ending the others, and MPICH's gives no warning. */
static bool follows_a_failure(const struct scene *scene)
{
    for (size_t i = 0; i < scene->job->process_count; i++) {
        const struct process *process = scene->job->processes[i];
        const struct life *life = &process->life;
        if (!process->nested && !process->folded && !was_stopped(life) &&
            (life_is_crash(life) || life->exit_code > 0) &&
            (!scene->warned_ms || life->end_ms <= scene->warned_ms))
            return true;
    }
    return false;
}

static bool was_full(const struct cgroup *cgroup)
{
    return cgroup->limit_kb > 0 && cgroup->used_kb >= cgroup->limit_kb / 100 * FULL_PERCENT;
}

static enum cause cause_of(const struct scene *scene)
{
    const struct job *job = scene->job;
    const struct life *life = &job->info.life;
    bool is_batch = job->request.batch_job;
    if ((life->state == STATE_RUNNING && !scene->is_lost) || life->exit_code == EXIT_UNWATCHED)
        return CAUSE_NONE;
    if (life->exit_code != 0 && is_within(job->clues.oom_ms, OOM_LASTS_MS, scene->at_ms))
        return CAUSE_MEMORY;
    if (!scene->is_lost && !was_stopped(life) && (!scene->is_terminated || life_is_crash(life)))
        return CAUSE_NONE;
    if (scene->is_at_limit)
        return CAUSE_TIME_LIMIT;
    if (scene->is_lost && job->clues.restarted_ms &&
        (!is_batch || job->clues.restarted_ms <= scene->at_ms + REBOOT_MOST_MS))
        return CAUSE_REBOOT;
    if (scene->is_lost && !scene->warned_ms && was_full(&job->cgroup))
        return CAUSE_MEMORY;
    if (is_batch && (scene->is_lost || scene->warned_ms) && !follows_a_failure(scene))
        return scene->at_ms < job->request.deadline_ms ? CAUSE_CANCELLED : CAUSE_BATCH_SYSTEM;
    return life->state == STATE_RUNNING ? CAUSE_KILLED : CAUSE_NONE;
}

#define SAY(ending, ...) snprintf((ending)->summary, sizeof(ending)->summary, __VA_ARGS__)

static void explain_memory(const struct scene *scene, struct ending *ending)
{
    const struct job *job = scene->job;
    bool is_counted = is_within(job->clues.oom_ms, OOM_LASTS_MS, scene->at_ms);
    int64_t used_kb = is_counted ? job->clues.used_before_oom_kb : job->cgroup.used_kb;
    if (used_kb < 0 || job->cgroup.limit_kb < 0)
        SAY(ending, "It likely ended for lack of memory, since the OOM killer struck just then.");
    else
        SAY(ending,
            "It likely ended for lack of memory: before %s its cgroup used %.0f MiB of its limit "
            "of %.0f MiB%s.",
            is_counted ? "the kill" : "it was lost", (double)used_kb / 1024,
            (double)job->cgroup.limit_kb / 1024,
            is_counted ? "" : ", though a cancellation or another kill would look the same");
}

static const char *what_happened(const struct scene *scene)
{
    if (scene->is_terminated)
        return "it got SIGTERM";
    if (scene->warned_ms)
        return "it was killed right after the script that started it ended";
    if (!scene->is_lost)
        return "it was killed";
    bool is_silent =
        scene->job->info.life.state == STATE_RUNNING && absence_of(scene->job) < ABSENCE_CERTAIN;
    return is_silent ? "its report stopped being saved" : "it disappeared along with millimon run";
}

static bool has_ranks(const struct job *job)
{
    for (size_t i = 0; i < job->process_count; i++)
        if (!job->processes[i]->folded && job->processes[i]->rank >= 0)
            return true;
    return false;
}

/* What else leaves the traces of a cancellation. */
static const char *look_alikes(const struct scene *scene)
{
    if (scene->is_terminated)
        return "preemption, a failure on another node and kill";
    if (scene->warned_ms)
        return "preemption and a script that does not wait for it";
    if (scene->job->info.life.state == STATE_RUNNING && absence_of(scene->job) < ABSENCE_CERTAIN)
        return "preemption, a failed node, suspension and a full disk";
    return "preemption, a failed node and kill -9";
}

static void explain_batch(const struct scene *scene, struct ending *ending)
{
    const struct job_request *request = &scene->job->request;
    const char *id = request->batch_job, *what = what_happened(scene);
    int id_bytes = (int)utf8_cut(id, strnlen(id, ID_BYTES));
    struct duration limit = ending_duration((double)request->time_s);
    struct duration gap = ending_duration(fabs(ending->left_s));
    if (ending->cause == CAUSE_TIME_LIMIT)
        SAY(ending, "It likely ran into the time limit of batch job %.*s%s%s: %s as that ran out.",
            id_bytes, id, request->time_s ? ", " : "", request->time_s ? limit.text : "", what);
    else if (ending->cause == CAUSE_CANCELLED)
        SAY(ending,
            "Batch job %.*s was likely cancelled: %s, with %s of its time left, though %s%s look "
            "the "
            "same.",
            id_bytes, id, what, gap.text, has_ranks(scene->job) ? "MPI_Abort, " : "",
            look_alikes(scene));
    else if (request->deadline_ms)
        SAY(ending,
            "Batch job %.*s was likely cancelled, or ran into a time limit that had been extended: "
            "%s, %s past its first limit.",
            id_bytes, id, what, gap.text);
    else
        SAY(ending,
            "Batch job %.*s was likely cancelled, or ran into its time limit, which is not known "
            "here: %s.",
            id_bytes, id, what);
}

struct ending ending_judge(const struct job *job, int64_t now_ms)
{
    struct scene scene = scene_of(job, now_ms);
    int64_t deadline_ms = job->request.deadline_ms;
    struct ending ending = {cause_of(&scene),
                            deadline_ms ? (double)(deadline_ms - scene.at_ms) / 1000 : NAN, ""};
    if (ending.cause == CAUSE_MEMORY)
        explain_memory(&scene, &ending);
    else if (ending.cause == CAUSE_REBOOT)
        SAY(&ending,
            "It likely ended in a reboot or a power cut: the machine has restarted since "
            "it was last seen running%s.",
            job->request.batch_job ? ", though it may have been cancelled first" : "");
    else if (ending.cause == CAUSE_KILLED)
        SAY(&ending, "It runs no more, and was likely killed along with millimon run.");
    else if (ending.cause != CAUSE_NONE)
        explain_batch(&scene, &ending);
    return ending;
}
