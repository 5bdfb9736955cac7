#include "cli/observe/cpu/rings.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/clock.h"

enum { MAX_EVENTS = 8192, ATTACH_ATTEMPTS = 5, LONGEST_SWITCH_BYTES = 128 };

static size_t page_bytes(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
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
    free(rings->tids.items);
    memset(rings, 0, sizeof *rings);
}

static int attach_on(struct rings *rings, struct perf_event_attr *event, pid_t tid, uint32_t cpu)
{
    int fd = (int)syscall(SYS_perf_event_open, event, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0)
        return errno == ENODEV && cpu > 0 ? 0 : -errno;
    rings->fds = alloc_grow(rings->fds, rings->fd_count, sizeof fd);
    rings->fds[rings->fd_count++] = fd;
    struct ring *ring = &rings->of_cpu[cpu];
    if (ring->page)
        return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) == 0 ? 0 : -errno;
    void *map =
        mmap(NULL, page_bytes() + rings->data_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (map == MAP_FAILED)
        return -ENOMEM;
    *ring = (struct ring){.fd = fd, .page = map, .data = (char *)map + page_bytes()};
    return 0;
}

int rings_attach(struct rings *rings, struct perf_event_attr event, size_t data_bytes,
                 const struct cpuset *cpus, pid_t tid)
{
    if (!rings->of_cpu) {
        rings->cpu_count = (uint32_t)max_i64(sysconf(_SC_NPROCESSORS_CONF), 1);
        rings->of_cpu = alloc_zeroed(rings->cpu_count, sizeof *rings->of_cpu);
        rings->cpuset_count = cpus->count;
        rings->data_bytes = data_bytes;
        rings->since_ns = clock_now_ns();
    }
    event.size = sizeof event;
    event.type = PERF_TYPE_SOFTWARE;
    event.sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    event.sample_id_all = event.inherit = event.exclude_hv = 1;
    event.use_clockid = 1;
    event.clockid = CLOCK_MONOTONIC;
    int error = 0;
    for (uint32_t cpu = 0; !error && cpu < rings->cpu_count; cpu++)
        if (cpuset_has(cpus, cpu))
            error = attach_on(rings, &event, tid, cpu);
    if (!error)
        procfs_append(&rings->tids, tid);
    return error;
}

/* The kernel may refuse some threads alone, such as those of a setuid child. */
static int attach_each(struct rings *rings, struct perf_event_attr event, size_t data_bytes,
                       const struct cpuset *cpus, const struct pids *tids)
{
    struct rlimit files = {1024, 1024};
    getrlimit(RLIMIT_NOFILE, &files);
    for (size_t i = 0; i < tids->count; i++) {
        int error = rings_attach(rings, event, data_bytes, cpus, tids->items[i]);
        if (error == -EACCES || error == -EPERM)
            rings->refused++;
        else if (error && error != -ESRCH)
            return error;
        if (rings->fd_count > MAX_EVENTS || rings->fd_count > files.rlim_cur * 2 / 5)
            return -EMFILE;
    }
    return rings->refused && !rings->fd_count ? -EACCES : 0;
}

static int compare_pids(const void *left, const void *right)
{
    return *(const pid_t *)left - *(const pid_t *)right;
}

static size_t count_new(struct pids *before, const struct pids *after)
{
    if (!before->count)
        return after->count;
    qsort(before->items, before->count, sizeof(pid_t), compare_pids);
    size_t count = 0;
    for (size_t i = 0; i < after->count; i++)
        count +=
            !bsearch(after->items + i, before->items, before->count, sizeof(pid_t), compare_pids);
    return count;
}

/* A thread that starts meanwhile may or may not inherit the events. Its own would then count it
 * twice, so it all starts over. */
int rings_attach_tree(struct rings *rings, struct perf_event_attr event, size_t data_bytes,
                      struct tree *tree)
{
    struct pids before = {0}, after = {0};
    int error, attempts = 0;
    do {
        rings_close(rings);
        tree_threads(tree, &before);
        error = attach_each(rings, event, data_bytes, &tree->cpuset, &before);
        tree_scan(tree, clock_now_ns());
        tree_threads(tree, &after);
        rings->started = count_new(&before, &after);
    } while (!error && rings->started && ++attempts < ATTACH_ATTEMPTS);
    free(before.items);
    free(after.items);
    return error;
}

static struct rings_refusal explain_denial(void)
{
    char text[32];
    const char *next = text;
    int64_t level;
    procfs_read(AT_FDCWD, "/proc/sys/kernel/perf_event_paranoid", text, sizeof text);
    if (!parse_number(&next, &level) || level <= 2 || geteuid() == 0)
        return (struct rings_refusal){
            "the kernel refuses perf events, by a security policy or for another user's process",
            "allow perf_event_open in the container's seccomp profile, or grant CAP_PERFMON"};
    struct rings_refusal refusal = {.remedy = "as root: sysctl kernel.perf_event_paranoid=2"};
    snprintf(refusal.reason, sizeof refusal.reason,
             "the kernel refuses perf events: kernel.perf_event_paranoid is %d", (int)level);
    return refusal;
}

struct rings_refusal rings_explain(int error)
{
    if (!error)
        return (struct rings_refusal){"", ""};
    if (error == -EACCES || error == -EPERM)
        return explain_denial();
    if (error == -ENOMEM)
        return (struct rings_refusal){"there is too little lockable memory for the records",
                                      "raise ulimit -l, or kernel.perf_event_mlock_kb"};
    if (error == -EMFILE)
        return (struct rings_refusal){"a descriptor for each thread on each CPU would be too many",
                                      "start the program with millimon run, or raise ulimit -Hn"};
    if (error == -EAGAIN)
        return (struct rings_refusal){
            "threads kept starting and ending while the records were set up",
            "start the program with millimon run"};
    struct rings_refusal refusal = {.remedy =
                                        "use Linux 4.3 or later, built with CONFIG_PERF_EVENTS"};
    snprintf(refusal.reason, sizeof refusal.reason, "perf_event_open failed: %s", strerror(-error));
    return refusal;
}

struct rings_refusal rings_check_size(const struct cpuset *cpus, const char *remedy)
{
    struct rings_refusal refusal = {.remedy = remedy};
    if (cpus->count > RINGS_MOST_CPUS)
        snprintf(refusal.reason, sizeof refusal.reason,
                 "the job may use %d CPUs, and perf events on more than %d would slow it",
                 cpus->count, RINGS_MOST_CPUS);
    return refusal;
}

/* From the record at the tail. */
static void copy(const struct rings *rings, const struct ring *ring, size_t skipped_bytes,
                 void *out, size_t size)
{
    size_t offset = (ring->tail + skipped_bytes) & (rings->data_bytes - 1);
    size_t first = size < rings->data_bytes - offset ? size : rings->data_bytes - offset;
    memcpy(out, ring->data + offset, first);
    memcpy((char *)out + first, ring->data, size - first);
}

/* Returns the time of the record at the tail. A malformed one empties the ring. */
static int64_t peek(struct rings *rings, struct ring *ring)
{
    if (ring->tail >= ring->head)
        return INT64_MAX;
    copy(rings, ring, 0, &ring->header, sizeof ring->header);
    if (ring->header.size < sizeof ring->header + sizeof ring->origin) {
        ring->tail = ring->head;
        rings->has_gap = true;
        return INT64_MAX;
    }
    /* A sample has it after its address, and any other record at its end. */
    size_t offset = ring->header.type == PERF_RECORD_SAMPLE
                        ? sizeof ring->header + sizeof(uint64_t)
                        : ring->header.size - sizeof ring->origin;
    copy(rings, ring, offset, &ring->origin, sizeof ring->origin);
    ring->origin.time_ns = clamp_i64(ring->origin.time_ns, 0, INT64_MAX / 2);
    return ring->origin.time_ns;
}

/* Lists the rings with a record from before `until_ns`, so that idle CPUs cost nothing more. */
static struct ring *list_due(struct rings *rings, int64_t until_ns)
{
    struct ring *due = NULL;
    for (uint32_t cpu = 0; cpu < rings->cpu_count; cpu++) {
        struct ring *ring = &rings->of_cpu[cpu];
        /* Pairs with the kernel's barrier between a record and the head. */
        if (ring->page)
            ring->head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
        /* A full ring has no room for the record that says so. */
        rings->has_gap |= ring->head - ring->tail > rings->data_bytes - LONGEST_SWITCH_BYTES;
        if (peek(rings, ring) < until_ns) {
            ring->next_due = due;
            due = ring;
        }
    }
    return due;
}

void rings_read(struct rings *rings, int64_t until_ns,
                void (*take)(void *context, struct ring_record *record), void *context)
{
    struct ring_record record;
    for (struct ring *due = list_due(rings, until_ns); due;) {
        struct ring **earliest = &due;
        for (struct ring **link = &due; *link; link = &(*link)->next_due)
            if ((*link)->origin.time_ns <= (*earliest)->origin.time_ns)
                earliest = link;
        struct ring *ring = *earliest;
        record.header = ring->header;
        record.origin = ring->origin;
        record.cpu = (uint32_t)(ring - rings->of_cpu);
        record.count = ring->header.size / 8 - 1;
        record.at = record.words[record.count] = 0;
        copy(rings, ring, sizeof ring->header, record.words, record.count * 8);
        rings->has_gap |= ring->header.type == PERF_RECORD_LOST;
        take(context, &record);
        ring->tail += ring->header.size;
        /* Pairs with the kernel's read of the tail before it overwrites. */
        __atomic_store_n(&ring->page->data_tail, ring->tail, __ATOMIC_RELEASE);
        if (peek(rings, ring) >= until_ns)
            *earliest = ring->next_due;
    }
}
