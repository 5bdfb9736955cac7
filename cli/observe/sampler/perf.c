#include "cli/observe/sampler/perf.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

#include "common/numbers.h"

#ifdef __x86_64__
#include <asm/perf_regs.h>
#define STACK_REGISTERS (1U << PERF_REG_X86_BX | 1U << PERF_REG_X86_BP | 1U << PERF_REG_X86_SP)
#else
#define STACK_REGISTERS 0
#endif

enum {
    /* With the ring of switches, the smallest stays within the 516 kB that a user may lock for each
     * CPU. More counts against ulimit -l. */
    LEAST_RING_BYTES = 256 << 10,
    MOST_RING_BYTES = 4 << 20,
    MOST_LOCKED_BYTES = 32 << 20,
    LEAST_STACK_BYTES = 2048,
    LEAST_HELD_SAMPLES = 12,
    READS_PER_RING = 5,
};
#define LEAST_HELD_NS (60 * NS_PER_MS)
#define LONGEST_READ_WAIT_NS (50 * NS_PER_MS)

static struct perf_event_attr describe_event(int64_t period_ns, bool from_exec)
{
    return (struct perf_event_attr){
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = (uint64_t)period_ns,
        .sample_type = PERF_SAMPLE_CALLCHAIN |
                       (STACK_REGISTERS ? PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER : 0),
        .sample_regs_user = STACK_REGISTERS,
        .disabled = from_exec,
        .enable_on_exec = from_exec,
        .mmap = 1,
        .mmap2 = 1,
        .task = 1,
        .comm = 1,
        .comm_exec = 1,
        .exclude_callchain_kernel = 1,
    };
}

int perf_probe(const struct cpuset *cpus)
{
    struct perf_event_attr event = describe_event(NS_PER_S, true);
    event.exclude_kernel = 1;
    struct rings rings = {0};
    int error = rings_attach(&rings, event, LEAST_RING_BYTES, cpus, 0);
    rings_close(&rings);
    return error;
}

static int64_t largest_ring_bytes(int cpu_count)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    rlim_t spare = limit.rlim_cur < MOST_LOCKED_BYTES ? limit.rlim_cur : MOST_LOCKED_BYTES;
    int64_t size = MOST_RING_BYTES;
    while ((size - LEAST_RING_BYTES) * cpu_count > (int64_t)spare)
        size /= 2;
    return size;
}

/* A record takes the room of a full copy however short the stack is, so the ring sets its size. */
static int attach(struct perf *perf, struct tree *tree, int64_t period_ns, int64_t ring_bytes)
{
    int64_t held = max_i64(LEAST_HELD_NS / period_ns, LEAST_HELD_SAMPLES);
    int64_t stack_bytes =
        clamp_i64(ring_bytes / held / 8 * 8, LEAST_STACK_BYTES, CAPTURE_MAX_STACK_BYTES);
    perf->read_wait_ns =
        min_i64(ring_bytes / stack_bytes * period_ns / READS_PER_RING, LONGEST_READ_WAIT_NS);
    struct perf_event_attr event = describe_event(period_ns, tree->adopts);
    event.sample_stack_user = (uint32_t)stack_bytes;
    event.exclude_kernel = !perf->sees_kernel;
    rings_close(&perf->rings);
    if (tree->adopts)
        return rings_attach(&perf->rings, event, (size_t)ring_bytes, &tree->cpuset,
                            tree->root->pid);
    return rings_attach_tree(&perf->rings, event, (size_t)ring_bytes, tree);
}

int perf_attach(struct perf *perf, struct tree *tree, int64_t period_ns,
                struct collector *collector)
{
    int64_t ring_bytes = largest_ring_bytes(tree->cpuset.count);
    perf->sees_kernel = true;
    for (int error; (error = attach(perf, tree, period_ns, ring_bytes));) {
        if (error == -ENOMEM && ring_bytes > LEAST_RING_BYTES)
            ring_bytes /= 2;
        else if (perf->sees_kernel && (error == -EACCES || error == -EPERM))
            perf->sees_kernel = false;
        else
            return error;
    }
    /* Only now, so that whatever is mapped later has a record. */
    for (struct member *each = tree->processes; each && !tree->adopts; each = each->hh.next) {
        unwinder_read_own_maps(&collector->unwinder, (uint32_t)each->pid, each->living_tid);
        spaces_count_threads(&collector->unwinder.spaces, (uint32_t)each->pid, SPACES_UNCOUNTED);
    }
    return 0;
}

/* Past the record's end, words read as 0. */
static uint64_t next_word(struct ring_record *record)
{
    return record->at < record->count ? record->words[record->at++] : 0;
}

/* It starts where the thread is in its own code, even if it is in the kernel. */
static void take_chain(struct ring_record *record, struct capture *capture)
{
    for (uint64_t left = next_word(record); left && record->at < record->count; left--) {
        uint64_t address = next_word(record);
        if (address >= (uint64_t)PERF_CONTEXT_MAX)
            continue;
        if (!capture->ip)
            capture->ip = address;
        else if (capture->caller_count < CAPTURE_MAX_CALLERS)
            capture->callers[capture->caller_count++] = address;
    }
}

/* The kernel's copy ends at a page that the program has never touched, as in a buffer on the stack.
 * Reading one maps the shared page of zeros there, and later copies get past it. */
static void read_ahead(pid_t tid, const struct capture *capture, uint64_t wanted_bytes)
{
    char unused[CAPTURE_MAX_STACK_BYTES];
    if (wanted_bytes <= capture->stack_bytes || wanted_bytes > sizeof unused)
        return;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is another process's */
    struct iovec there = {(void *)capture->sp, wanted_bytes}, here = {unused, wanted_bytes};
    process_vm_readv(tid, &here, 1, &there, 1, 0);
}

static void take_sample(struct ring_record *record, struct collector *collector)
{
    struct capture capture = {0};
    const uint64_t *stack = NULL;
    record->at += sizeof record->origin / 8;
    take_chain(record, &capture);
    if (next_word(record) == PERF_SAMPLE_REGS_ABI_64) {
        capture.bx = next_word(record);
        capture.fp = next_word(record);
        capture.sp = next_word(record);
        size_t words = next_word(record) / 8;
        stack = record->words + record->at;
        /* The copy is followed by how much of it the kernel could fill. */
        if (record->at + words < record->count)
            capture.stack_bytes = (uint32_t)clamp_i64((int64_t)stack[words], 0, (int64_t)words * 8);
    }
    struct trace trace;
    const struct ring_origin *origin = &record->origin;
    bool is_in_kernel =
        (record->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
    unwinder_walk(&collector->unwinder, origin->pid, (pid_t)origin->pid, &capture, stack, &trace);
    /* During an exec or an exit there is no code to charge. */
    if (is_in_kernel &&
        !spaces_mapping(spaces_find(&collector->unwinder.spaces, origin->pid), capture.ip)) {
        trace = (struct trace){.places = {PLACE_OF(MODULE_KERNEL)}, .count = 1};
        is_in_kernel = false;
    }
    collector_add_sample(
        collector, &trace, is_in_kernel,
        (struct frame_weight){origin->time_ns, 1, origin->pid, origin->tid, WEIGHT_CPU, 0});
    read_ahead((pid_t)record->origin.tid, &capture, trace.wanted_bytes);
}

static void take_mapping(struct ring_record *record, struct unwinder *unwinder)
{
    struct mapping mapping = {.start = next_word(record)};
    mapping.end = mapping.start + next_word(record);
    mapping.file_offset = next_word(record);
    uint64_t device = next_word(record);
    struct mapped_file file = {.device = makedev((uint32_t)device, (uint32_t)(device >> 32U)),
                               .inode = next_word(record),
                               .thread = (pid_t)record->origin.tid,
                               .time_ns = record->origin.time_ns};
    next_word(record); /* the inode's generation */
    next_word(record); /* protection and flags */
    file.path = (const char *)(record->words + record->at);
    mapping.module = modules_find(&unwinder->modules, &file);
    spaces_map(&unwinder->spaces, record->origin.pid, mapping);
}

void perf_take(void *context, struct ring_record *record)
{
    struct collector *collector = context;
    struct space **spaces = &collector->unwinder.spaces;
    uint32_t type = record->header.type;
    uint64_t first = next_word(record);
    uint32_t pid = (uint32_t)first, parent = (uint32_t)(first >> 32U);
    if (type == PERF_RECORD_SAMPLE) {
        take_sample(record, collector);
    } else if (type == PERF_RECORD_MMAP2) {
        take_mapping(record, &collector->unwinder);
    } else if (type == PERF_RECORD_COMM && (record->header.misc & PERF_RECORD_MISC_COMM_EXEC)) {
        spaces_forget(spaces, pid);
    } else if (type == PERF_RECORD_FORK && pid != parent) {
        spaces_fork(spaces, parent, pid);
    } else if (type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT) {
        spaces_count_threads(spaces, pid, type == PERF_RECORD_FORK ? 1 : -1);
    } else if (type == PERF_RECORD_LOST) {
        collector->lost_weight += next_word(record);
    }
}
