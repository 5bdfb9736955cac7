#include "cli/observe/sampler/perf.h"

#ifdef __x86_64__
#include <asm/perf_regs.h>
#define STACK_REGISTERS (1U << PERF_REG_X86_BP | 1U << PERF_REG_X86_SP)
#else
#define STACK_REGISTERS 0
#endif

/* About 100 samples. With the ring of switches it stays within the 516 kB that a user may lock for
 * each CPU. */
enum { RING_BYTES = 256 * 1024 };

static struct perf_event_attr describe_event(int64_t period_ns, bool from_exec)
{
    return (struct perf_event_attr){
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = (uint64_t)period_ns,
        .sample_type = PERF_SAMPLE_CALLCHAIN |
                       (STACK_REGISTERS ? PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER : 0),
        .sample_regs_user = STACK_REGISTERS,
        .sample_stack_user = CAPTURE_STACK_BYTES,
        .disabled = from_exec,
        .enable_on_exec = from_exec,
        .mmap = 1,
        .task = 1,
        .comm = 1,
        .comm_exec = 1,
        .exclude_callchain_kernel = 1,
    };
}

int perf_attach(struct rings *rings, const struct cpuset *cpus, pid_t pid, int64_t period_ns)
{
    return rings_attach(rings, describe_event(period_ns, true), RING_BYTES, cpus, pid);
}

/* Through a thread, since the process's own files are empty once its main thread has left. */
static void read_mappings(struct collector *collector, uint32_t pid, pid_t tid)
{
    char maps[32], link[32];
    snprintf(maps, sizeof maps, "/proc/%d/maps", tid);
    snprintf(link, sizeof link, "/proc/%d/exe", tid);
    collector_read_maps(collector, pid, fopen(maps, "re"), link);
    spaces_count_threads(&collector->spaces, pid, SPACES_UNCOUNTED);
}

int perf_attach_tree(struct rings *rings, struct tree *tree, int64_t period_ns,
                     struct collector *collector)
{
    int error = rings_attach_tree(rings, describe_event(period_ns, false), RING_BYTES, tree);
    /* Only now, so that whatever is mapped later has a record. */
    for (struct member *process = tree->processes; process && !error; process = process->hh.next)
        read_mappings(collector, (uint32_t)process->pid, member_living_thread(process));
    return error;
}

/* Past the record's end, words read as 0. */
static uint64_t next_word(struct ring_record *record)
{
    return record->at < record->count ? record->words[record->at++] : 0;
}

static void take_chain(struct ring_record *record, struct capture *capture)
{
    capture->caller_count = 0;
    bool past_leaf = false;
    for (uint64_t left = next_word(record); left && record->at < record->count; left--) {
        uint64_t address = next_word(record);
        if (address >= (uint64_t)PERF_CONTEXT_MAX)
            continue;
        if (past_leaf && capture->caller_count < CAPTURE_MAX_CALLERS)
            capture->callers[capture->caller_count++] = address;
        past_leaf = true;
    }
}

static void take_sample(struct ring_record *record, uint64_t ip, struct collector *collector)
{
    struct capture capture = {.weight = 1, .ip = ip};
    record->at += sizeof record->origin / 8;
    take_chain(record, &capture);
    if (next_word(record) == PERF_SAMPLE_REGS_ABI_64) {
        capture.fp = next_word(record);
        capture.sp = next_word(record);
        size_t words = next_word(record) / 8;
        /* The copy is followed by how much of it the kernel could fill. */
        if (words * 8 <= CAPTURE_STACK_BYTES && record->at + words < record->count) {
            memcpy(capture.stack, record->words + record->at, words * 8);
            capture.stack_bytes =
                (uint16_t)min_i64((int64_t)record->words[record->at + words], (int64_t)words * 8);
        }
    }
    collector_add(collector, record->origin.pid, &capture);
}

void perf_take(void *context, struct ring_record *record)
{
    struct collector *collector = context;
    uint32_t type = record->header.type;
    uint64_t first = next_word(record);
    uint32_t pid = (uint32_t)first, parent = (uint32_t)(first >> 32U);
    if (type == PERF_RECORD_SAMPLE) {
        take_sample(record, first, collector);
    } else if (type == PERF_RECORD_MMAP) {
        struct mapping mapping = {.start = next_word(record)};
        mapping.end = mapping.start + next_word(record);
        mapping.file_offset = next_word(record);
        collector_map(collector, pid, mapping, (const char *)(record->words + record->at), NULL);
    } else if (type == PERF_RECORD_COMM && (record->header.misc & PERF_RECORD_MISC_COMM_EXEC)) {
        spaces_forget(&collector->spaces, pid);
    } else if (type == PERF_RECORD_FORK && pid != parent) {
        spaces_fork(&collector->spaces, parent, pid);
    } else if (type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT) {
        spaces_count_threads(&collector->spaces, pid, type == PERF_RECORD_FORK ? 1 : -1);
    } else if (type == PERF_RECORD_LOST) {
        collector->lost_weight += next_word(record);
    }
}
