#include "daemon/model/findings/evidence/culprit.h"

#include <signal.h>
#include <string.h>

enum {
    MOST_LEVELS = 32,    /* of scripts within scripts, and of stages in a pipeline */
    SIGNAL_CODE = 128,   /* a shell passes on a death as this plus the signal */
    START_SLACK_MS = 20, /* the kernel dates a start only to a tick */
    END_SLACK_MS = 1000, /* a script that ends within this has done nothing more */
};

static int code_of(const struct process *process)
{
    return process->life.signal ? SIGNAL_CODE + process->life.signal : process->life.exit_code;
}

static bool has_failed(const struct process *process)
{
    return process->life.state != STATE_RUNNING && !process->folded && code_of(process) > 0;
}

static bool is_one_of(const struct process *process, const char *const *names)
{
    while (*names && strcmp(process->name, *names) != 0)
        names++;
    return *names;
}

/* A broken pipe is the result of another end, and for these programs 1 is an answer. */
static bool is_at_fault(const struct process *process)
{
    static const char *const tests[] = {"grep", "egrep", "fgrep", "zgrep",
                                        "rg",   "diff",  "cmp",   NULL};
    return has_failed(process) && code_of(process) != SIGNAL_CODE + SIGPIPE &&
           !(code_of(process) == 1 && is_one_of(process, tests));
}

/* These have one code for any failure of a command. */
static bool passes_on(const struct process *parent, const struct process *child)
{
    static const char *const builders[] = {"make", "gmake", "ninja", NULL};
    return code_of(child) == code_of(parent) && !is_one_of(parent, builders);
}

static bool is_child(const struct process *process, const struct process *parent)
{
    return process->job == parent->job && process->parent_pid == parent->pid &&
           process->parent_start_ticks == parent->start_ticks && process != parent;
}

/* Only ticks are known of every process alike, and within one of them pids tell the order. */
static bool started_before(const struct process *process, const struct process *than)
{
    return process->start_ticks != than->start_ticks ? process->start_ticks < than->start_ticks
                                                     : process->pid < than->pid;
}

static const struct process *last_child(const struct job *job, const struct process *parent)
{
    const struct process *last = NULL;
    for (size_t i = 0; i < job->process_count; i++)
        if (is_child(job->processes[i], parent) &&
            (!last || started_before(last, job->processes[i])))
            last = job->processes[i];
    return last;
}

static bool is_likelier_cause(const struct process *process, const struct process *than)
{
    if (life_is_crash(&process->life) != life_is_crash(&than->life))
        return life_is_crash(&process->life);
    return process->life.end_ms != than->life.end_ms ? process->life.end_ms < than->life.end_ms
                                                     : started_before(process, than);
}

/* Of two that ran side by side, the first to fail may have brought down the other. Of two in a row,
 * the script went on after the first. */
static bool explains_better(const struct process *child, const struct process *than,
                            const struct process *parent)
{
    if (passes_on(parent, child) != passes_on(parent, than))
        return passes_on(parent, child);
    bool overlap = max_i64(child->life.start_ms, than->life.start_ms) + START_SLACK_MS <
                   min_i64(child->life.end_ms, than->life.end_ms);
    return overlap || life_is_crash(&child->life) || life_is_crash(&than->life)
               ? is_likelier_cause(child, than)
               : child->life.end_ms >= than->life.end_ms;
}

static bool is_told_to_end(const struct process *process)
{
    return process->life.signal == SIGKILL || process->life.signal == SIGTERM;
}

/* One that failed among those whose code it passed on, or after which it started nothing. One that
 * went on alone failed by itself, and one that ends several children has its reason elsewhere. */
static const struct process *failed_child(const struct job *job, const struct process *parent)
{
    const struct process *last = last_child(job, parent), *found = NULL;
    int64_t busy_until_ms = 0;
    size_t ended = 0;
    for (size_t i = 0; i < job->process_count; i++) {
        if (is_child(job->processes[i], parent)) {
            busy_until_ms = max_i64(busy_until_ms, job->processes[i]->life.end_ms);
            ended += is_told_to_end(job->processes[i]);
        }
    }
    if (!last || busy_until_ms < parent->life.end_ms - END_SLACK_MS)
        return NULL;
    for (size_t i = 0; i < job->process_count; i++) {
        const struct process *child = job->processes[i];
        if (!is_child(child, parent) || !has_failed(child))
            continue;
        bool is_final = is_at_fault(child) && !(ended > 1 && is_told_to_end(child)) &&
                        child->life.end_ms >= last->life.start_ms - START_SLACK_MS &&
                        child->life.end_ms <= parent->life.end_ms;
        bool is_passed_on = passes_on(parent, child) &&
                            (is_at_fault(child) || child == last || child->command.output);
        if ((is_final || is_passed_on) && (!found || explains_better(child, found, parent)))
            found = child;
    }
    return found;
}

/* Follows the pipes one way from a stage, and returns the likeliest cause so far. The pipes that
 * its parent has too lead out of the pipeline. */
static const struct process *follow_pipes(const struct job *job, const struct process *stage,
                                          const struct process *parent, bool is_upstream,
                                          const struct process *cause)
{
    uint64_t pipe = is_upstream ? stage->command.input : stage->command.output;
    uint64_t outer = is_upstream ? parent->command.input : parent->command.output;
    for (int level = 0; level < MOST_LEVELS && pipe && pipe != outer; level++) {
        uint64_t next = 0;
        for (size_t i = 0; i < job->process_count; i++) {
            const struct process *other = job->processes[i];
            const struct command *command = &other->command;
            if (other->job != stage->job ||
                (is_upstream ? command->output : command->input) != pipe)
                continue;
            next = next ? next : is_upstream ? command->input : command->output;
            if (is_child(other, parent) && is_at_fault(other) &&
                (!cause || is_likelier_cause(other, cause)))
                cause = other;
        }
        pipe = next;
    }
    return cause;
}

static const struct process *failed_stage(const struct job *job, const struct process *stage,
                                          const struct process *parent)
{
    const struct process *cause = is_at_fault(stage) ? stage : NULL;
    return follow_pipes(job, stage, parent, false, follow_pipes(job, stage, parent, true, cause));
}

static const struct process *blame(const struct job *job, const struct process *process)
{
    for (int level = 0; level < MOST_LEVELS && !process->life.signal; level++) {
        const struct process *child = failed_child(job, process);
        const struct process *stage = child ? failed_stage(job, child, process) : NULL;
        if (!stage)
            return child ? child : process;
        process = stage;
    }
    return process;
}

/* A program that ignores SIGPIPE exits with an error instead, once its reader has had enough. */
static bool lost_its_reader(const struct job *job, const struct process *stage)
{
    static const char *const choosy[] = {"head", "grep", "sed",  "awk", "gawk",
                                         "mawk", "less", "more", NULL};
    for (size_t i = 0; i < job->process_count && !stage->life.signal; i++) {
        const struct process *reader = job->processes[i];
        if (reader->command.input == stage->command.output && is_one_of(reader, choosy) &&
            reader->life.end_ms <= stage->life.end_ms)
            return true;
    }
    return false;
}

/* The last stage decides a pipeline's code, so a script ends well whatever became of the others. */
static const struct process *ignored_stage(const struct job *job, const struct process *process)
{
    const struct process *last;
    for (int level = 0; level < MOST_LEVELS && (last = last_child(job, process)); level++) {
        const struct process *stage =
            has_failed(last) ? NULL : follow_pipes(job, last, process, true, NULL);
        if (stage || has_failed(last) || last->life.end_ms < process->life.end_ms - END_SLACK_MS)
            return stage && !lost_its_reader(job, stage) ? blame(job, stage) : NULL;
        process = last;
    }
    return NULL;
}

const struct process *job_culprit(const struct job *job)
{
    const struct process *first = NULL;
    int code = job->info.life.exit_code;
    if (job->info.life.state != STATE_FINISHED || code < 0)
        return NULL;
    for (size_t i = 0; i < job->process_count; i++) {
        const struct process *process = job->processes[i];
        if (!process->folded && process->life.exit_code == code &&
            (!first || process->nested < first->nested ||
             (process->nested == first->nested && process->life.end_ms < first->life.end_ms)))
            first = process;
    }
    return !first ? NULL : code ? blame(job, first) : ignored_stage(job, first);
}
