#include "cli/run/switches.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cli/run/sample.h"

enum {
    /* 400 ms of records at the highest rate allowed. A user may lock 516 kB for each CPU, and more
     * within RLIMIT_MEMLOCK, so many jobs fit. */
    RING_BYTES = 128 * 1024,
    LONGEST_RECORD_BYTES = 128,
    MAX_EVENTS = 8192,
};

/* What sample_id_all puts at the end of each record. */
struct trailer {
    uint32_t pid, tid;
    uint64_t time_ns;
};

static size_t page_bytes(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

int switches_open(struct switches *switches)
{
    *switches = (struct switches){0};
    const char *method = getenv("MILLIMON_CPU_METHOD");
    if (method && strcmp(method, "polling") == 0)
        return SWITCHES_DECLINED;
    struct rlimit files = {1024, 1024};
    getrlimit(RLIMIT_NOFILE, &files);
    switches->fd_limit = files.rlim_cur * 2 / 5 < MAX_EVENTS ? files.rlim_cur * 2 / 5 : MAX_EVENTS;
    switches->cpu_count = (uint32_t)larger(sysconf(_SC_NPROCESSORS_CONF), 1);
    switches->rings = calloc(switches->cpu_count, sizeof *switches->rings);
    switches->fds = calloc(switches->fd_limit + 1, sizeof *switches->fds);
    return switches->rings && switches->fds ? 0 : -ENOMEM;
}

void switches_close(struct switches *switches)
{
    for (uint32_t cpu = 0; switches->rings && cpu < switches->cpu_count; cpu++)
        if (switches->rings[cpu].map)
            munmap(switches->rings[cpu].map, page_bytes() + RING_BYTES);
    for (size_t i = 0; i < switches->fd_count; i++)
        close(switches->fds[i]);
    free(switches->rings);
    free(switches->fds);
    free(switches->changes);
    *switches = (struct switches){0};
}

static int open_event(pid_t tid, uint32_t cpu)
{
    struct perf_event_attr attributes = {
        .size = sizeof attributes,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
        .sample_id_all = 1,
        .context_switch = 1,
        .task = 1,
        .comm = 1, /* an exec shows that the thread is running, if nothing else has */
        .inherit = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
    long fd = syscall(SYS_perf_event_open, &attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? -errno : (int)fd;
}

/* The kernel maps an inherited event only if it is bound to one CPU. */
static int attach_on(struct switches *switches, pid_t tid, uint32_t cpu)
{
    if (switches->fd_count >= switches->fd_limit)
        return -EMFILE;
    int fd = open_event(tid, cpu);
    if (fd < 0)
        return fd == -ENODEV && cpu > 0 ? 0 : fd;
    switches->fds[switches->fd_count++] = fd;
    struct ring *ring = &switches->rings[cpu];
    if (ring->map)
        return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) == 0 ? 0 : -errno;
    void *map = mmap(NULL, page_bytes() + RING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (map == MAP_FAILED)
        return -ENOMEM;
    *ring = (struct ring){fd, map};
    return 0;
}

int switches_attach(struct switches *switches, pid_t tid)
{
    int error = 0;
    for (uint32_t cpu = 0; !error && cpu < switches->cpu_count; cpu++)
        error = attach_on(switches, tid, cpu);
    return error;
}

static void copy_out(const struct ring *ring, uint64_t position, void *out, size_t size)
{
    const char *data = (const char *)ring->map + page_bytes();
    size_t offset = position % RING_BYTES;
    size_t first = size < RING_BYTES - offset ? size : RING_BYTES - offset;
    memcpy(out, data + offset, first);
    memcpy((char *)out + first, data, size - first);
}

static bool append(struct switches *switches, struct change change)
{
    if (switches->count == switches->capacity) {
        size_t capacity = 2 * switches->capacity + 256;
        struct change *changes = realloc(switches->changes, capacity * sizeof *changes);
        if (!changes)
            return false;
        switches->changes = changes;
        switches->capacity = capacity;
    }
    change.order = (uint32_t)switches->count;
    switches->changes[switches->count++] = change;
    return true;
}

static bool take_record(struct switches *switches, const struct perf_event_header *header,
                        struct change change)
{
    switch (header->type) {
    case PERF_RECORD_LOST:
        return false;
    case PERF_RECORD_SWITCH:
        change.kind = header->misc & PERF_RECORD_MISC_SWITCH_OUT ? CHANGE_OFF : CHANGE_ON;
        switches->switch_count += change.kind == CHANGE_OFF;
        break;
    case PERF_RECORD_FORK:
        change.kind = CHANGE_BIRTH;
        break;
    case PERF_RECORD_EXIT:
        change.kind = CHANGE_DEATH;
        break;
    case PERF_RECORD_COMM:
        change.kind = CHANGE_ON;
        break;
    default:
        return true;
    }
    return append(switches, change);
}

static bool read_ring(struct switches *switches, uint32_t cpu, int64_t until_ns)
{
    const struct ring *ring = &switches->rings[cpu];
    struct perf_event_mmap_page *page = ring->map;
    /* Pairs with the kernel's barrier between a record and the head. */
    uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);
    uint64_t tail = page->data_tail;
    /* A full ring has no room for the record that says so. */
    if (head - tail > RING_BYTES - LONGEST_RECORD_BYTES)
        return false;
    while (tail < head) {
        struct perf_event_header header;
        struct trailer trailer;
        copy_out(ring, tail, &header, sizeof header);
        if (header.size < sizeof header + sizeof trailer)
            return false;
        copy_out(ring, tail + header.size - sizeof trailer, &trailer, sizeof trailer);
        if ((int64_t)trailer.time_ns >= until_ns)
            break;
        struct change change = {.time_ns = (int64_t)trailer.time_ns,
                                .pid = trailer.pid,
                                .tid = trailer.tid,
                                .cpu = cpu};
        if (!take_record(switches, &header, change))
            return false;
        tail += header.size;
    }
    /* Pairs with the kernel's read of the tail before it overwrites. */
    __atomic_store_n(&page->data_tail, tail, __ATOMIC_RELEASE);
    return true;
}

bool switches_read(struct switches *switches, int64_t until_ns)
{
    switches->count = switches->switch_count = 0;
    for (uint32_t cpu = 0; cpu < switches->cpu_count; cpu++)
        if (switches->rings[cpu].map && !read_ring(switches, cpu, until_ns))
            return false;
    return true;
}
