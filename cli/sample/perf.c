#include "cli/sample/perf.h"

#include <errno.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cli/run/sample.h"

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

struct perf_ring {
    int fd;
    struct perf_event_mmap_page *page;
    const char *data;
    uint64_t head, tail;
    struct perf_event_header header; /* of the record at the tail */
    int64_t time_ns;                 /* likewise; INT64_MAX if there is none */
};

/* The words of a record after its header. Past its end they read as 0. */
struct record {
    uint64_t words[LONGEST_RECORD_WORDS + 1];
    size_t count, at;
};

static size_t map_bytes(void)
{
    return (size_t)sysconf(_SC_PAGESIZE) + RING_BYTES;
}

static int open_event(pid_t pid, int cpu, int64_t period_ns)
{
    struct perf_event_attr attributes = {
        .size = sizeof attributes,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = (uint64_t)period_ns,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN |
                       (STACK_REGISTERS ? PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER : 0),
        .sample_regs_user = STACK_REGISTERS,
        .sample_stack_user = CAPTURE_STACK_BYTES,
        .sample_id_all = 1,
        .disabled = 1,
        .enable_on_exec = 1,
        .inherit = 1,
        .mmap = 1,
        .task = 1,
        .comm = 1,
        .comm_exec = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .exclude_callchain_kernel = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
    long fd = syscall(SYS_perf_event_open, &attributes, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? -errno : (int)fd;
}

/* The kernel maps an inherited event only if it is bound to one CPU. */
int perf_open(struct perf *perf, pid_t pid, int64_t period_ns)
{
    int cpus = (int)larger(sysconf(_SC_NPROCESSORS_CONF), 1);
    *perf = (struct perf){.rings = calloc((size_t)cpus, sizeof *perf->rings)};
    if (!perf->rings)
        return -ENOMEM;
    for (int cpu = 0; cpu < cpus; cpu++) {
        int fd = open_event(pid, cpu, period_ns);
        if (fd == -ENODEV && cpu > 0)
            continue;
        if (fd < 0)
            return fd;
        void *map = mmap(NULL, map_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        if (map == MAP_FAILED) {
            close(fd);
            return -ENOMEM;
        }
        perf->rings[perf->count++] = (struct perf_ring){
            .fd = fd, .page = map, .data = (char *)map + map_bytes() - RING_BYTES};
    }
    return 0;
}

void perf_close(struct perf *perf)
{
    for (size_t i = 0; i < perf->count; i++) {
        munmap(perf->rings[i].page, map_bytes());
        close(perf->rings[i].fd);
    }
    free(perf->rings);
    *perf = (struct perf){0};
}

static void copy_out(const struct perf_ring *ring, size_t skipped, void *out, size_t size)
{
    size_t offset = (ring->tail + skipped) % RING_BYTES;
    size_t first = size < RING_BYTES - offset ? size : RING_BYTES - offset;
    memcpy(out, ring->data + offset, first);
    memcpy((char *)out + first, ring->data, size - first);
}

/* A sample has its time after its address and ids, and any other record at its end. */
static void peek(struct perf_ring *ring)
{
    ring->time_ns = INT64_MAX;
    if (ring->tail >= ring->head)
        return;
    copy_out(ring, 0, &ring->header, sizeof ring->header);
    size_t offset = ring->header.type == PERF_RECORD_SAMPLE ? 24 : ring->header.size - 8U;
    if (ring->header.size >= 16)
        copy_out(ring, offset, &ring->time_ns, sizeof ring->time_ns);
    else
        ring->tail = ring->head;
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
                (uint16_t)smaller((int64_t)record->words[record->at + words], (int64_t)words * 8);
        }
    }
    collector_add(collector, pid, &capture);
}

static void take_record(const struct perf_ring *ring, struct collector *collector)
{
    struct record record;
    record.at = 0;
    record.count = (size_t)smaller(ring->header.size / 8 - 1, LONGEST_RECORD_WORDS);
    copy_out(ring, sizeof ring->header, record.words, record.count * 8);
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
void perf_read(struct perf *perf, struct collector *collector)
{
    int64_t until_ns = sample_now_ns();
    for (size_t i = 0; i < perf->count; i++) {
        /* Pairs with the kernel's barrier between a record and the head. */
        perf->rings[i].head = __atomic_load_n(&perf->rings[i].page->data_head, __ATOMIC_ACQUIRE);
        peek(&perf->rings[i]);
    }
    while (perf->count) {
        struct perf_ring *ring = perf->rings;
        for (size_t i = 1; i < perf->count; i++)
            if (perf->rings[i].time_ns < ring->time_ns)
                ring = &perf->rings[i];
        if (ring->time_ns >= until_ns)
            return;
        take_record(ring, collector);
        ring->tail += ring->header.size;
        /* Pairs with the kernel's read of the tail before it overwrites. */
        __atomic_store_n(&ring->page->data_tail, ring->tail, __ATOMIC_RELEASE);
        peek(ring);
    }
}
