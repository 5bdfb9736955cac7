/* A perf event on some threads and all that they start, and the rings that its records arrive in.
 * There is one for each CPU, since the kernel maps an inherited event only if it is bound to one.
 */
#ifndef CLI_OBSERVE_CPU_RINGS_H
#define CLI_OBSERVE_CPU_RINGS_H

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Which thread a record is about, and when. */
struct ring_origin {
    uint32_t pid, tid;
    int64_t time_ns; /* of CLOCK_MONOTONIC */
};

struct ring {
    int fd;
    struct perf_event_mmap_page *page; /* NULL: no event yet, or the CPU is offline */
    const char *data;
    size_t data_bytes;
    uint64_t head, tail;
    /* The record at the tail. Without one, the time is INT64_MAX. */
    struct perf_event_header header;
    struct ring_origin origin;
};

struct rings {
    struct ring *of_cpu;
    uint32_t cpu_count;
    size_t data_bytes;
    int *fds;
    size_t fd_count, fd_limit;
};

/* The `fd_limit` for an event on any number of threads. */
size_t rings_fd_share(void);

/* These return 0 or a negative errno. rings_close is needed either way, and may be repeated.
 * `data_bytes` is each ring's size, a power of two. */
int rings_open(struct rings *rings, size_t data_bytes, size_t fd_limit);
/* `event` says what to record. It becomes a software event of user space, whose records have an
 * address if they are samples, then ids and a time. */
int rings_attach(struct rings *rings, struct perf_event_attr event, pid_t tid);
void rings_close(struct rings *rings);

/* These look at the first and the next record; a ring without a page stays empty. They return false
 * if it is malformed, and the ring is then emptied. */
bool ring_begin(struct ring *ring);
bool ring_advance(struct ring *ring);

/* Copies from the record at the tail. */
void ring_copy(const struct ring *ring, size_t skipped_bytes, void *out, size_t size);

#endif
