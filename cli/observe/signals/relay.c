#include "cli/observe/signals/relay.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/clock.h"

/* A batch system or systemd signals one process after another, so a witness may be this much
 * earlier or later than this program. */
#define HOLD_NS (50 * NS_PER_MS)
/* Measuring wakes this program more often, so then looking costs no wake-up of its own. */
#define LOOK_NS (100 * NS_PER_MS)

struct held_signal {
    int64_t due_ns;
    int number, value;
    bool is_queued, is_from_child;
    bool seen[2]; /* by the near and the far witness */
};

enum { NEAR, FAR };

void relay_open(struct relay *relay, const struct child *child, struct pids *strangers)
{
    *relay = (struct relay){.child = child, .strangers = strangers};
    bridge_open(&relay->bridge, child);
}

static void follow_group(struct relay *relay)
{
    if (bridge_extend(&relay->bridge, relay->child))
        procfs_append(relay->strangers, relay->bridge.far.pid);
}

/* A stop and a SIGCONT cancel each other while they are pending, in the witnesses too. */
static void note_job_control(struct relay *relay, int number)
{
    relay->stop_request = number == SIGCONT ? 0 : number;
    size_t kept = 0;
    for (size_t i = 0; i < relay->held_count; i++) {
        int earlier = relay->held[i].number;
        if (number == SIGCONT ? !bridge_is_stop(earlier) : earlier != SIGCONT)
            relay->held[kept++] = relay->held[i];
    }
    relay->held_count = kept;
}

/* Any other sender, such as a shell or a launcher, may be passing on a batch system's signal. */
static bool is_of_job(const struct relay *relay, pid_t sender)
{
    char path[32], name[32];
    snprintf(path, sizeof path, "/proc/%d/comm", sender);
    return sender == relay->child->pid ||
           (procfs_read(AT_FDCWD, path, name, sizeof name) > 0 && strcmp(name, "timeout\n") == 0);
}

static void take(struct relay *relay, const struct signalfd_siginfo *signal)
{
    int number = (int)signal->ssi_signo;
    pid_t sender = (pid_t)signal->ssi_pid;
    if (bridge_is_stop(number) || number == SIGCONT)
        note_job_control(relay, number);
    if (number == SIGTERM && relay->sigterm != SIGTERM_FROM_OUTSIDE)
        relay->sigterm = is_of_job(relay, sender) ? SIGTERM_FROM_JOB : SIGTERM_FROM_OUTSIDE;
    if (number == SIGINT && sender != getppid())
        relay->caller_interrupted = getsid(getppid()) == getsid(0);
    if (number == SIGCHLD || sender == getpid())
        return;
    /* A terminal signals a whole process group, but tells only the session's leader of a hangup.
     * A timer that was set before this program's exec was meant for the command. */
    if (signal->ssi_code > 0 && number != SIGALRM &&
        !((number == SIGHUP || number == SIGCONT) && getsid(0) == getpid()))
        return;
    relay->is_told_to_end |= number == SIGTERM || number == SIGINT || number == SIGHUP;
    relay->held = alloc_grow(relay->held, relay->held_count, sizeof *relay->held);
    relay->held[relay->held_count++] =
        (struct held_signal){.due_ns = clock_now_ns() + HOLD_NS,
                             .number = number,
                             .value = signal->ssi_int,
                             .is_queued = signal->ssi_code == SI_QUEUE,
                             .is_from_child = sender == relay->child->pid};
}

static void take_all(struct relay *relay)
{
    struct signalfd_siginfo signal;
    while (read(relay->child->signals, &signal, sizeof signal) == sizeof signal)
        take(relay, &signal);
}

/* Linux merges equal signals while they are pending, so one sighting can stand for several. One
 * that is left over must not account for a later signal. */
static void match(struct relay *relay, struct witness *witness, int side, int64_t now_ns)
{
    int64_t matched[NSIG] = {0};
    for (size_t i = 0; i < relay->held_count; i++) {
        struct held_signal *held = &relay->held[i];
        if (!held->seen[side] && witness->from_programs[held->number].count) {
            held->seen[side] = true;
            matched[held->number]++;
        }
    }
    for (int number = 1; number < NSIG; number++) {
        struct sighting *seen = &witness->from_programs[number];
        seen->count =
            now_ns - seen->last_ns > HOLD_NS ? 0 : max_i64(seen->count - matched[number], 0);
    }
}

/* What the child sends, it means for its parent, or has itself. */
static void pass_on(const struct relay *relay, const struct held_signal *held)
{
    if (held->is_from_child || held->seen[FAR])
        return;
    if (held->seen[NEAR])
        bridge_send(&relay->bridge, held->number);
    else if (held->is_queued)
        sigqueue(relay->child->pid, held->number, (union sigval){.sival_int = held->value});
    else
        kill(relay->child->pid, held->number);
}

static void pass_on_due(struct relay *relay, int64_t now_ns)
{
    size_t kept = 0;
    for (size_t i = 0; i < relay->held_count; i++) {
        if (relay->held[i].due_ns <= now_ns)
            pass_on(relay, &relay->held[i]);
        else
            relay->held[kept++] = relay->held[i];
    }
    relay->held_count = kept;
}

/* Has a signal, though blocked, act on this program as it did on the child. */
static void imitate(int number)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    kill(getpid(), number);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    sigprocmask(SIG_BLOCK, &one, NULL);
}

/* The signal that has stopped the child, or 0. A debugger's or a throttle's SIGSTOP is not copied
 * before a Ctrl-Z, since its SIGCONT would go to the child alone. A stop is left unread, since a
 * second Ctrl-Z may cancel the SIGCONT that was to end it. */
static int find_stop(const struct relay *relay)
{
    for (size_t i = 0; i < relay->held_count; i++)
        if (relay->held[i].number == SIGCONT)
            return 0;
    siginfo_t stopped = {0};
    if (waitid(P_PID, (id_t)relay->child->pid, &stopped, WSTOPPED | WNOHANG | WNOWAIT) < 0 ||
        !stopped.si_pid || (stopped.si_status == SIGSTOP && !relay->stop_request))
        return 0;
    return relay->bridge.is_detached ? relay->stop_request : stopped.si_status;
}

/* The shell learns that the job has stopped only from this program. */
static void follow_stop(struct relay *relay)
{
    if (bridge_is_suspended(&relay->bridge))
        relay->stop_request = SIGSTOP;
    int number = find_stop(relay);
    if (!number)
        return;
    follow_group(relay);
    /* The rest of a pipeline has to stop too, unless the child only lacks the terminal. */
    bridge_listen(&relay->bridge, true);
    if (find_stop(relay) != number || bridge_resume(&relay->bridge, number))
        return;
    relay->stop_request = 0;
    imitate(number);
    /* With no shell to continue this group, Linux has discarded the stop, as it would have the
     * child's. */
    sigset_t pending;
    if (sigpending(&pending) == 0 && !sigismember(&pending, SIGCONT))
        bridge_send(&relay->bridge, SIGCONT);
}

int64_t relay_serve(struct relay *relay)
{
    int64_t now_ns = clock_now_ns();
    relay->sigterm = SIGTERM_NONE;
    relay->is_told_to_end = false;
    follow_group(relay);
    /* In this order: a signal to a group reaches its newer processes first. */
    bridge_listen(&relay->bridge, relay->held_count && relay->held[0].due_ns <= now_ns);
    take_all(relay);
    match(relay, &relay->bridge.near, NEAR, now_ns);
    match(relay, &relay->bridge.far, FAR, now_ns);
    pass_on_due(relay, now_ns);
    follow_stop(relay);
    return relay->held_count ? relay->held[0].due_ns : now_ns + LOOK_NS;
}

void relay_close(struct relay *relay)
{
    bridge_close(&relay->bridge);
    take_all(relay);
    free(relay->held);
}

int relay_exit_status(const struct relay *relay, int wait_status)
{
    /* After Ctrl-C, a shell abandons its script or loop only if its child died of the signal. */
    if (relay->caller_interrupted && WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == SIGINT) {
        signal(SIGINT, SIG_DFL);
        imitate(SIGINT);
    }
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}
