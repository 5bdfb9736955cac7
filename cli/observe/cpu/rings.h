/* A perf event on some threads and all that they start, and the rings that its records arrive in.
 * There is one for each CPU of the job, since the kernel maps an inherited event only if it is
 * bound to one. */
#ifndef CLI_OBSERVE_CPU_RINGS_H
#define CLI_OBSERVE_CPU_RINGS_H

#include <linux/perf_event.h>

#include "cli/observe/tree/tree.h"

/* For each CPU a ring is pinned in memory, and every new thread has to copy an event. */
enum { RINGS_MOST_CPUS = 32 };

/* Which thread a record is about, and when. */
struct ring_origin {
    uint32_t pid, tid;
    int64_t time_ns; /* of CLOCK_MONOTONIC */
};

struct ring {
    int fd;
    struct perf_event_mmap_page
        *page; /* NULL: no event yet, or the CPU is offline or not the job's */
    const char *data;
    uint64_t head, tail;
    struct perf_event_header header; /* of the record at the tail */
    struct ring_origin origin;
    struct ring *next_due;
};

/* It starts as zeros. */
struct rings {
    struct ring *of_cpu;
    uint32_t cpu_count;
    int cpuset_count;  /* at the start; records from CPUs that it has gained since are missing */
    size_t data_bytes; /* of each, a power of two */
    int *fds;
    size_t fd_count;
    struct pids tids;        /* the threads that were attached */
    size_t refused, started; /* those of a tree that were not, being privileged or new */
    int64_t since_ns;
    bool has_gap; /* some records were lost */
};

/* These return 0 or a negative errno; rings_close is needed either way, and may be repeated.
 * `event` says what to record. It becomes a software event, whose records have an
 * address if they are samples, then ids and a time. */
int rings_attach(struct rings *rings, struct perf_event_attr event, size_t data_bytes,
                 const struct cpuset *cpus, pid_t tid);
/* Call it after a scan. It scans again. */
int rings_attach_tree(struct rings *rings, struct perf_event_attr event, size_t data_bytes,
                      struct tree *tree);
void rings_close(struct rings *rings);

/* Such an error in words, and what would mend it. Both are empty for 0. */
struct rings_refusal {
    char reason[160];
    const char *remedy;
};
struct rings_refusal rings_explain(int error);
/* Likewise if the job has too many CPUs, with the caller's `remedy`. */
struct rings_refusal rings_check_size(const struct cpuset *cpus, const char *remedy);

struct ring_record {
    struct perf_event_header header;
    struct ring_origin origin;
    uint32_t cpu;
    size_t count, at;                   /* of `words`; `at` starts as 0, for the taker's use */
    uint64_t words[UINT16_MAX / 8 + 1]; /* those after the header, and then a 0 */
};

/* Hands over the records from before `until_ns`, of all CPUs, in order of time. */
void rings_read(struct rings *rings, int64_t until_ns,
                void (*take)(void *context, struct ring_record *record), void *context);

#endif
