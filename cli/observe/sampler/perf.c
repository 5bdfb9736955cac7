#include "cli/observe/sampler/perf.h"

#include <limits.h>

#include "common/clock.h"

#ifdef __x86_64__
#include <asm/perf_regs.h>
#define STACK_REGISTERS (1U << PERF_REG_X86_BP | 1U << PERF_REG_X86_SP)
#else
#define STACK_REGISTERS 0
#endif

enum {
    /* About 100 samples. With the ring of switches it stays within the 516 kB that a user may lock
     * for each CPU. */
    RING_BYTES = 256 * 1024,
    LONGEST_RECORD_WORDS = (PATH_MAX + sizeof(struct capture)) / 8 + 32,
};

/* The words of a record after its header. Past its end they read as 0. */
struct record {
    uint64_t words[LONGEST_RECORD_WORDS + 1];
    size_t count, at;
};

int perf_open(struct rings *rings, size_t fd_limit)
{
    return rings_open(rings, RING_BYTES, fd_limit);
}

int perf_attach(struct rings *rings, pid_t tid, int64_t period_ns, enum perf_start start)
{
    struct perf_event_attr event = {
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = (uint64_t)period_ns,
        .sample_type = PERF_SAMPLE_CALLCHAIN |
                       (STACK_REGISTERS ? PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER : 0),
        .sample_regs_user = STACK_REGISTERS,
        .sample_stack_user = CAPTURE_STACK_BYTES,
        .disabled = start == PERF_FROM_EXEC,
        .enable_on_exec = start == PERF_FROM_EXEC,
        .mmap = 1,
        .task = 1,
        .comm = 1,
        .comm_exec = 1,
        .exclude_callchain_kernel = 1,
    };
    return rings_attach(rings, event, tid);
}

static uint64_t next_word(struct record *record)
{
    return record->at < record->count ? record->words[record->at++] : 0;
}

static void take_chain(struct record *record, struct capture *capture)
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

static void take_sample(struct record *record, struct collector *collector)
{
    struct capture capture = {.weight = 1, .ip = next_word(record)};
    uint32_t pid = (uint32_t)next_word(record);
    next_word(record); /* the time */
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
    collector_add(collector, pid, &capture);
}

static void take_record(const struct ring *ring, struct collector *collector)
{
    struct record record;
    record.at = 0;
    record.count = (size_t)min_i64(ring->header.size / 8 - 1, LONGEST_RECORD_WORDS);
    ring_copy(ring, sizeof ring->header, record.words, record.count * 8);
    record.words[record.count] = 0;
    if (ring->header.type == PERF_RECORD_SAMPLE) {
        take_sample(&record, collector);
        return;
    }
    uint64_t ids = next_word(&record);
    uint32_t pid = (uint32_t)ids;
    if (ring->header.type == PERF_RECORD_MMAP) {
        struct mapping mapping = {.start = next_word(&record)};
        mapping.end = mapping.start + next_word(&record);
        mapping.file_offset = next_word(&record);
        collector_map(collector, pid, mapping, (const char *)(record.words + record.at));
    } else if (ring->header.type == PERF_RECORD_COMM) {
        if (ring->header.misc & PERF_RECORD_MISC_COMM_EXEC)
            spaces_forget(&collector->spaces, pid);
    } else if (ring->header.type == PERF_RECORD_FORK) {
        spaces_fork(&collector->spaces, (uint32_t)(ids >> 32U), pid);
    } else if (ring->header.type == PERF_RECORD_EXIT) {
        spaces_exit_thread(&collector->spaces, pid);
    } else if (ring->header.type == PERF_RECORD_LOST) {
        collector->lost_weight += next_word(&record);
    }
}

/* In order of time, since a mapping may be recorded on one CPU and sampled on another. */
void perf_read(struct rings *rings, struct collector *collector)
{
    int64_t until_ns = clock_now_ns();
    for (uint32_t cpu = 0; cpu < rings->cpu_count; cpu++)
        ring_begin(&rings->of_cpu[cpu]);
    while (rings->cpu_count) {
        struct ring *ring = rings->of_cpu;
        for (uint32_t cpu = 1; cpu < rings->cpu_count; cpu++)
            if (rings->of_cpu[cpu].origin.time_ns < ring->origin.time_ns)
                ring = &rings->of_cpu[cpu];
        if (ring->origin.time_ns >= until_ns)
            return;
        take_record(ring, collector);
        ring_advance(ring);
    }
}
