#include "cli/observe/stacks/snapshots.h"

#include <elf.h>
#include <errno.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "cli/observe/tree/tasks.h"
#include "common/clock.h"

/* A signal that ends the job waits for its capture. */
#define CAPTURE_PATIENCE_NS (2 * NS_PER_S)

enum { STOP_TRIES = 500, STOP_PAUSE_NS = 200000 };

struct snapshot {
    pid_t tid;
    int error;
    struct capture capture;
    char stack[CAPTURE_MAX_STACK_BYTES];
};

static void copy_stack(struct snapshot *snapshot)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is another process's */
    struct iovec there = {(void *)snapshot->capture.sp, sizeof snapshot->stack};
    struct iovec here = {snapshot->stack, sizeof snapshot->stack};
    ssize_t size = process_vm_readv(snapshot->tid, &here, 1, &there, 1, 0);
    snapshot->capture.stack_bytes = (uint32_t)max_i64(size, 0);
    snapshot->error = size < 0 && errno != ESRCH && errno != EFAULT ? errno : 0;
}

/* A thread of its own, whose end lets go of the other in whatever state that is, with any signal
 * that was on its way. Nothing is waited for, so the status of a child stays its parent's. */
static void *pause_and_copy(void *context)
{
    struct snapshot *snapshot = context;
    struct user_regs_struct registers;
    struct iovec room = {&registers, sizeof registers};
    if (ptrace(PTRACE_SEIZE, snapshot->tid, 0, 0) != 0 ||
        ptrace(PTRACE_INTERRUPT, snapshot->tid, 0, 0) != 0) {
        snapshot->error = errno == ESRCH ? 0 : errno;
        return NULL;
    }
    for (int tries = 0; ptrace(PTRACE_GETREGSET, snapshot->tid, NT_PRSTATUS, &room) != 0; tries++) {
        if (tries == STOP_TRIES)
            return NULL;
        nanosleep(&(struct timespec){.tv_nsec = STOP_PAUSE_NS}, NULL);
    }
#if defined(__x86_64__)
    snapshot->capture = (struct capture){
        .ip = registers.rip, .sp = registers.rsp, .fp = registers.rbp, .bx = registers.rbx};
#elif defined(__aarch64__)
    snapshot->capture =
        (struct capture){.ip = registers.pc, .sp = registers.sp, .fp = registers.regs[29]};
#endif
    copy_stack(snapshot);
    return NULL;
}

/* False if it has moved on meanwhile, or gone. */
static bool take_thread(struct snapshot *snapshot, const struct member *process,
                        const struct mpi_call *call, struct wait *wait)
{
    struct wait again;
    snapshot->capture = (struct capture){0};
    snapshot->error = -wait_read(process, snapshot->tid, call, wait);
    if (snapshot->error || wait->state == THREAD_RUNNING)
        return false;
    snapshot->capture = (struct capture){.ip = wait->ip, .sp = wait->sp, .fp = wait->fp};
    copy_stack(snapshot);
    return wait_read(process, snapshot->tid, call, &again) == 0 && again.ip == wait->ip &&
           again.sp == wait->sp && again.turn == wait->turn;
}

/* Reading the maps is dear, so a round of waits does it only when the code may have changed. */
static void learn_maps(struct unwinder *unwinder, struct member *process, pid_t tid, bool always)
{
    uint32_t key = PROCESS_OF_SNAPSHOTS + (uint32_t)process->pid;
    int64_t mark = member_code_mark(process);
    if (!process->code_mark)
        spaces_forget(&unwinder->spaces, key); /* an earlier holder's of the pid */
    if (always || mark != process->code_mark || !spaces_find(&unwinder->spaces, key))
        unwinder_read_own_maps(unwinder, key, tid);
    process->code_mark = mark;
}

/* `weight` lacks the thread, and for a capture the amount. Returns how many it has added. */
static size_t take_process(struct snapshots *snapshots, struct member *process,
                           struct frame_weight weight)
{
    static struct snapshot snapshot;
    struct unwinder *unwinder = &snapshots->collector->unwinder;
    bool is_capture = weight.kind >= WEIGHT_SEEN;
    const struct mpi_call *call = is_capture ? wait_find_call(snapshots->mailbox, process) : NULL;
    struct pids tids = {0};
    size_t count = 0;
    tasks_list(process, &tids);
    for (size_t i = 0; i < tids.count; i++) {
        struct wait wait = {0};
        pthread_t thread;
        snapshot.tid = tids.items[i];
        if (is_capture && clock_now_ns() - weight.time_ns > CAPTURE_PATIENCE_NS) {
            snapshots->left_out++;
            continue;
        }
        bool is_taken = take_thread(&snapshot, process, call, &wait);
        if (!is_taken && !snapshot.error && weight.kind == WEIGHT_SEEN + CAPTURE_REQUEST &&
            pthread_create(&thread, NULL, pause_and_copy, &snapshot) == 0) {
            pthread_join(thread, NULL);
            wait.state = THREAD_RUNNING;
            is_taken = true;
        }
        if (snapshot.error && snapshot.error != ESRCH)
            snapshots->refusal = snapshot.error;
        if (!is_taken)
            continue;
        if (count++ == 0)
            learn_maps(unwinder, process, snapshot.tid, is_capture);
        struct trace trace;
        unwinder_walk(unwinder, PROCESS_OF_SNAPSHOTS + (uint32_t)process->pid, process->pid,
                      &snapshot.capture, snapshot.stack, &trace);
        weight.tid = (uint32_t)snapshot.tid;
        weight.amount = is_capture ? wait.state : weight.amount;
        collector_add(snapshots->collector, trace.places, trace.count, weight);
    }
    free(tids.items);
    return count;
}

static size_t take_tree(struct snapshots *snapshots, uint32_t kind, uint64_t amount)
{
    struct frame_weight weight = {.time_ns = clock_now_ns(), .amount = amount, .kind = kind};
    size_t count = 0;
    for (struct member *process = snapshots->tree->processes; process; process = process->hh.next) {
        bool is_own_copy =
            snapshots->tree->adopts && process == snapshots->tree->root && process->stat.is_copy;
        weight.pid = (uint32_t)process->pid;
        if (!process->end_ns && !process->is_messenger && !is_own_copy)
            count += take_process(snapshots, process, weight);
    }
    return count;
}

size_t snapshots_capture(struct snapshots *snapshots, enum capture_reason reason)
{
    snapshots->left_out = 0;
    return take_tree(snapshots, WEIGHT_SEEN + reason, 0);
}

void snapshots_add_waits(struct snapshots *snapshots, uint64_t wait_ms)
{
    take_tree(snapshots, WEIGHT_WAIT, wait_ms);
}
