/* Findings about how a job or its processes ended. */
#include <string.h>

#include "daemon/model/findings/finding.h"

enum { NEAR_DEADLINE_S = 300 };

/* How much work is left is not known, so only the last stretch counts as heading for the limit. */
bool judge_time_limit(const struct verdicts *verdicts, struct finding *finding)
{
    const struct job *job = verdicts->job;
    const struct ending *ending = &verdicts->ending;
    double limit_s = job->request.time_s ? (double)job->request.time_s : NAN;
    bool is_near = job->info.life.state == STATE_RUNNING && ending->cause == CAUSE_NONE &&
                   ending->left_s < fmin(NEAR_DEADLINE_S, limit_s / 10) &&
                   ending->left_s * 1000 > -ENDING_LIMIT_LATE_MS;
    if (!is_near && ending->cause != CAUSE_TIME_LIMIT)
        return false;
    *finding = (struct finding){
        .cost = is_near ? COST_OF_NEAR_LIMIT : COST_OF_TIME_OUT,
        .advice =
            "Ask for more time, or save the job's state before the limit and go on from there.",
        .evidence = {{"limit_s", limit_s}, {"left_s", ending->left_s}}};
    if (!is_near)
        finding_say(finding, "%s", ending->summary);
    else if (ending->left_s >= 1)
        finding_say(finding, "The job is within %s of its time limit, unless that was extended.",
                    ending_duration(ending->left_s).text);
    else
        finding_say(finding, "The job has reached its time limit, unless that was extended.");
    return true;
}

static const struct sighting *crash_of(const struct process *process)
{
    const struct sightings *sightings = &process->job->sightings;
    for (size_t i = 0; i < sightings->count; i++) {
        const struct sighting *seen = &sightings->list[i];
        if (seen->reason == CAPTURE_CRASH && seen->who.pid == process->pid &&
            seen->time_ms >= process->life.start_ms)
            return seen;
    }
    return NULL;
}

static bool has_thrown(const struct trail *trail)
{
    for (size_t i = 0; i < trail->count; i++)
        if (strstr(trail->frames[i].function, "__cxa_throw") ||
            strstr(trail->frames[i].function, "__cxa_rethrow"))
            return true;
    return false;
}

static void explain_crash(struct finding *finding, const struct process *process,
                          const struct sighting *seen)
{
    sightings_trail(&process->job->sightings, seen->stack, &finding->at);
    const char *how = " in ";
    finding->advice =
        "Look at that line and its callers; a sanitizer finds a cause that lies earlier.";
    if (seen->state == THREAD_OVERFLOWED) {
        how = ": its stack overflowed in ";
        finding->advice = "End the recursion, move large arrays off the stack, or raise ulimit -s "
                          "or OMP_STACKSIZE.";
    } else if (has_thrown(&finding->at)) {
        how = ": nothing caught the exception from ";
        finding->advice = "Read the exception's message on its standard error.";
    }
    trail_trim(&finding->at);
    finding_say(finding, "%s%s", how, trail_place(&finding->at).text);
}

bool judge_crash(const struct verdicts *verdicts, struct finding *finding)
{
    const struct process *first = NULL;
    double count = 0;
    for (size_t i = 0; i < verdicts->job->process_count; i++) {
        const struct process *process = verdicts->job->processes[i];
        if (process->folded || !life_is_crash(&process->life))
            continue;
        count++;
        first = first && first->life.end_ms <= process->life.end_ms ? first : process;
    }
    if (!first)
        return false;
    *finding = (struct finding){
        .cost = COST_OF_CRASH,
        .advice = diagnostics_get(&verdicts->job->diagnostics, NOTICE_DIAGNOSE)
                      ? "Its stack could not be taken, so run it under a debugger or a sanitizer."
                      : "Under millimon run --diagnose, the report names the line.",
        .who = process_who(first),
        .evidence = {{"signal", first->life.signal}, {"processes", count}}};
    finding_say(finding, "%s was killed by %s", finding_name(first).text,
                signal_name(first->life.signal));
    const struct sighting *seen = crash_of(first);
    if (seen)
        explain_crash(finding, first, seen);
    finding_say(finding, ".");
    return true;
}

bool judge_failure(const struct verdicts *verdicts, struct finding *finding)
{
    const struct life *life = &verdicts->job->info.life;
    const struct process *culprit = verdicts->culprit;
    if (life->state != STATE_FINISHED || !(life->exit_code > 0 || culprit))
        return false;
    *finding = (struct finding){.cost = COST_OF_FAILURE,
                                .advice = "Read what it wrote to its standard error.",
                                .who = culprit ? process_who(culprit) : (struct who){0},
                                .evidence = {{"exit_code", life->exit_code}}};
    if (life->exit_code > 0) {
        finding_say(finding, "The job failed with exit code %d", life->exit_code);
    } else {
        finding_say(finding, "The job's last pipeline counts as a success");
        finding->advice = "Read what it wrote to its standard error, and use set -o pipefail.";
    }
    const char *link = life->exit_code > 0 ? "after" : "though";
    if (culprit && culprit->life.signal)
        finding_say(finding, ", %s %s was killed by %s", link, finding_name(culprit).text,
                    signal_name(culprit->life.signal) ? signal_name(culprit->life.signal)
                                                      : "a signal");
    else if (culprit && (culprit->nested || culprit->rank >= 0))
        finding_say(finding, ", %s %s exited with %d", link, finding_name(culprit).text,
                    culprit->life.exit_code);
    finding_say(finding, ".");
    return true;
}
