#include "cli/observe/cpu/rings.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/clock.h"

enum { MAX_EVENTS = 8192 };

static size_t page_bytes(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

size_t rings_fd_share(void)
{
    struct rlimit files = {1024, 1024};
    getrlimit(RLIMIT_NOFILE, &files);
    return files.rlim_cur * 2 / 5 < MAX_EVENTS ? files.rlim_cur * 2 / 5 : MAX_EVENTS;
}

int rings_open(struct rings *rings, size_t data_bytes, size_t fd_limit)
{
    uint32_t cpu_count = (uint32_t)max_i64(sysconf(_SC_NPROCESSORS_CONF), 1);
    *rings = (struct rings){.of_cpu = calloc(cpu_count, sizeof *rings->of_cpu),
                            .data_bytes = data_bytes,
                            .fd_limit = fd_limit};
    if (!rings->of_cpu)
        return -ENOMEM;
    rings->cpu_count = cpu_count;
    return 0;
}

void rings_close(struct rings *rings)
{
    for (uint32_t cpu = 0; cpu < rings->cpu_count; cpu++)
        if (rings->of_cpu[cpu].page)
            munmap(rings->of_cpu[cpu].page, page_bytes() + rings->data_bytes);
    for (size_t i = 0; i < rings->fd_count; i++)
        close(rings->fds[i]);
    free(rings->of_cpu);
    free(rings->fds);
    *rings = (struct rings){0};
}

static int attach_on(struct rings *rings, struct perf_event_attr *event, pid_t tid, uint32_t cpu)
{
    if (rings->fd_count >= rings->fd_limit)
        return -EMFILE;
    int fd = (int)syscall(SYS_perf_event_open, event, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0)
        return errno == ENODEV && cpu > 0 ? 0 : -errno;
    rings->fds[rings->fd_count++] = fd;
    struct ring *ring = &rings->of_cpu[cpu];
    if (ring->page)
        return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) == 0 ? 0 : -errno;
    void *map =
        mmap(NULL, page_bytes() + rings->data_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (map == MAP_FAILED)
        return -ENOMEM;
    *ring = (struct ring){
        .fd = fd, .page = map, .data = (char *)map + page_bytes(), .data_bytes = rings->data_bytes};
    return 0;
}

int rings_attach(struct rings *rings, struct perf_event_attr event, pid_t tid)
{
    int *fds = realloc(rings->fds, (rings->fd_count + rings->cpu_count) * sizeof *fds);
    if (!fds)
        return -ENOMEM;
    rings->fds = fds;
    event.size = sizeof event;
    event.type = PERF_TYPE_SOFTWARE;
    event.sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    event.sample_id_all = event.inherit = event.exclude_kernel = event.exclude_hv = 1;
    event.use_clockid = 1;
    event.clockid = CLOCK_MONOTONIC;
    int error = 0;
    for (uint32_t cpu = 0; !error && cpu < rings->cpu_count; cpu++)
        error = attach_on(rings, &event, tid, cpu);
    return error;
}

void ring_copy(const struct ring *ring, size_t skipped_bytes, void *out, size_t size)
{
    size_t offset = (ring->tail + skipped_bytes) & (ring->data_bytes - 1);
    size_t first = size < ring->data_bytes - offset ? size : ring->data_bytes - offset;
    memcpy(out, ring->data + offset, first);
    memcpy((char *)out + first, ring->data, size - first);
}

static bool peek(struct ring *ring)
{
    ring->origin.time_ns = INT64_MAX;
    if (ring->tail >= ring->head)
        return true;
    ring_copy(ring, 0, &ring->header, sizeof ring->header);
    if (ring->header.size < sizeof ring->header + sizeof ring->origin) {
        ring->tail = ring->head;
        return false;
    }
    /* A sample has it after its address, and any other record at its end. */
    size_t offset = ring->header.type == PERF_RECORD_SAMPLE
                        ? sizeof ring->header + sizeof(uint64_t)
                        : ring->header.size - sizeof ring->origin;
    ring_copy(ring, offset, &ring->origin, sizeof ring->origin);
    return true;
}

bool ring_begin(struct ring *ring)
{
    /* Pairs with the kernel's barrier between a record and the head. */
    if (ring->page)
        ring->head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
    return peek(ring);
}

bool ring_advance(struct ring *ring)
{
    ring->tail += ring->header.size;
    /* Pairs with the kernel's read of the tail before it overwrites. */
    __atomic_store_n(&ring->page->data_tail, ring->tail, __ATOMIC_RELEASE);
    return peek(ring);
}
