#include "cli/observe/cpu/cpu.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "common/clock.h"

enum {
    /* A switch costs the program about 1.5 us, which is 1% at some 6,500 a second. */
    SWITCH_COST_NS = 1540,
    SWITCH_PER_MILLE = 10,
    SWITCH_BURST_NS = 3000000,
    /* For the scans that polling makes between samples. */
    SCAN_PER_MILLE = 1,
    SCAN_BURST_NS = 2000000,
    SCAN_DEAR_NS = 200000,
    SCAN_FRUITLESS_PENALTY = 8,
    /* A record is written a moment after its time is taken. */
    LAG_MS = 2,
    /* 400 ms of records at the highest rate allowed. A user may lock 516 kB for each CPU, and more
     * within RLIMIT_MEMLOCK, so many jobs fit. */
    RING_BYTES = 128 * 1024,
    LARGE_TREE_PROCESSES = 32,
};

/* An exec's record shows that the thread is running, if nothing else has. */
static const struct perf_event_attr switches = {
    .config = PERF_COUNT_SW_DUMMY, .context_switch = 1, .task = 1, .comm = 1, .exclude_kernel = 1};

/* Why the kernel is not even asked, if so. */
static struct rings_refusal decline(const struct cpuset *cpus)
{
    const char *method = getenv("MILLIMON_CPU_METHOD");
    if (method && strcmp(method, "polling") == 0)
        return (struct rings_refusal){"MILLIMON_CPU_METHOD asks for polling",
                                      "unset MILLIMON_CPU_METHOD"};
    if (method && strcmp(method, "switches") == 0)
        return rings_explain(0);
    return rings_check_size(cpus, "MILLIMON_CPU_METHOD=switches uses them all the same");
}

struct rings_refusal cpu_probe(void)
{
    struct cpuset cpus;
    cpuset_open(&cpus, getpid());
    struct rings_refusal refusal = decline(&cpus);
    if (refusal.reason[0])
        return refusal;
    struct rings rings = {0};
    int error = rings_attach(&rings, switches, RING_BYTES, &cpus, 0);
    rings_close(&rings);
    return rings_explain(error);
}

static void send_bins(void *uplink, int64_t start_ms, uint32_t bin_ms, const struct bin *bins,
                      size_t count)
{
    struct frame_busy frame = {
        .start_ms = start_ms, .bin_ms = bin_ms, .source = SOURCE_CPU, .thread = FRAME_NO_THREAD};
    uplink_queue(uplink, FRAME_BUSY, &frame, sizeof frame, bins, count * sizeof *bins);
}

static void start_polling(struct cpu *cpu, const char *reason, const char *remedy)
{
    rings_close(&cpu->rings);
    cpu->polling = true;
    cpu->spread.next_ms = max_i64(cpu->spread.next_ms, cpu->spans.start_ms);
    cpu->spread.counted_ns = cpu->unbinned_ns + cpu->spans.busy_ns;
    cpu->loadavg_fd = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
    uplink_notify(cpu->uplink, NOTICE_CPU_METHOD, "polling");
    uplink_notify(cpu->uplink, "cpu", "polled 16 to 25 times a second, since %s%s%s", reason,
                  *remedy ? "; " : "", remedy);
}

/* A thread that keeps its CPU gives no record, so its state stands in for one. */
static void guess_running(struct cpu *cpu, pid_t tid)
{
    char path[64], text[2048];
    struct stat_line line;
    snprintf(path, sizeof path, "/proc/%d/task/%d/stat", tid, tid);
    if (procfs_read(AT_FDCWD, path, text, sizeof text) > 0 && parse_stat(text, &line) &&
        line.state == 'R')
        spans_guess(&cpu->spans, (uint32_t)line.processor, (uint32_t)tid);
}

/* Bins need the records of every thread. */
static int attach(struct cpu *cpu)
{
    struct rings *rings = &cpu->rings;
    int error = rings_attach_tree(rings, switches, RING_BYTES, cpu->tree);
    if (error || rings->refused || rings->started)
        return error ? error : rings->refused ? -EACCES : -EAGAIN;
    spans_init(&cpu->spans, cpu->spread.sink, rings->cpu_count, (int64_t)rings->tids.count,
               max_i64(rings->since_ns, cpu->spread.next_ms * NS_PER_MS));
    for (size_t i = 0; i < rings->tids.count && !cpu->tree->adopts; i++)
        guess_running(cpu, rings->tids.items[i]);
    return 0;
}

void cpu_open(struct cpu *cpu, struct tree *tree, struct uplink *uplink)
{
    int64_t now_ns = clock_now_ns(), cpu_count = max_i64(sysconf(_SC_NPROCESSORS_ONLN), 1);
    *cpu = (struct cpu){.tree = tree,
                        .uplink = uplink,
                        .spread = {{send_bins, uplink}, cpu_count, now_ns / NS_PER_MS, 0, 1}};
    budget_init(&cpu->switch_budget, SWITCH_PER_MILLE, SWITCH_BURST_NS, now_ns);
    budget_init(&cpu->scan_budget, SCAN_PER_MILLE, SCAN_BURST_NS, now_ns);
    struct rings_refusal refusal = decline(&tree->cpuset);
    if (!refusal.reason[0])
        refusal = rings_explain(attach(cpu));
    cpu->unbinned_ns = totals_cpu_ns(&tree->totals.reported);
    if (refusal.reason[0])
        start_polling(cpu, refusal.reason, refusal.remedy);
    else
        uplink_notify(uplink, NOTICE_CPU_METHOD, "switches");
}

/* Keeps the last work and the end of a process that goes between scans. */
static void note_activity(struct member *process, const struct change *change)
{
    /* Where threads overlap, a span has no known start, and is taken to be long. */
    if (change->kind != CHANGE_ON)
        process->unseen_ns +=
            process->on_cpu_ns ? change->time_ns - process->on_cpu_ns : TREE_UNSEEN_MOST_NS;
    process->on_cpu_ns = change->kind == CHANGE_ON ? change->time_ns : 0;
    if (change->kind == CHANGE_DEATH && (pid_t)change->tid == process->pid)
        process->left_ns = max_i64(change->time_ns, process->full_read_ns);
}

static void take_record(void *context, struct ring_record *record)
{
    struct cpu *cpu = context;
    if (cpu->rings.has_gap)
        return;
    struct change change = {record->origin.time_ns, record->origin.tid, record->cpu, CHANGE_ON};
    uint32_t type = record->header.type;
    if (type == PERF_RECORD_FORK)
        change.kind = CHANGE_BIRTH;
    else if (type == PERF_RECORD_EXIT)
        change.kind = CHANGE_DEATH;
    else if (type == PERF_RECORD_SWITCH && (record->header.misc & PERF_RECORD_MISC_SWITCH_OUT))
        change.kind = CHANGE_OFF;
    else if (type != PERF_RECORD_SWITCH && type != PERF_RECORD_COMM)
        return;
    cpu->switch_count += change.kind == CHANGE_OFF;
    spans_apply(&cpu->spans, &change);
    struct member *process = tree_find(cpu->tree, (pid_t)record->origin.pid);
    if (process && change.kind != CHANGE_BIRTH)
        note_activity(process, &change);
}

static void merge_records(struct cpu *cpu, int64_t until_ms, int64_t now_ns)
{
    if (cpu->tree->cpuset.count > cpu->rings.cpuset_count) {
        start_polling(cpu, "the job gained CPUs that its cpuset lacked at the start", "");
        return;
    }
    cpu->switch_count = 0;
    rings_read(&cpu->rings, until_ms * NS_PER_MS, take_record, cpu);
    if (cpu->rings.has_gap) {
        start_polling(cpu, "the program switched faster than its records could be read", "");
        return;
    }
    spans_flush(&cpu->spans, until_ms);
    if (!budget_take(&cpu->switch_budget, cpu->switch_count * SWITCH_COST_NS, now_ns))
        start_polling(cpu, "the program switched over 6,500 times a second", "");
}

/* The last field of loadavg is the newest pid: while it stands still, nothing has been started. */
static int64_t read_newest_pid(const struct cpu *cpu)
{
    char text[128];
    procfs_reread(cpu->loadavg_fd, text, sizeof text);
    const char *next = strrchr(text, ' ');
    int64_t pid;
    return next && parse_number(&next, &pid) ? pid : -1;
}

static bool rescan(struct cpu *cpu, const struct tree_glance *glance, int64_t now_ns)
{
    if (!(glance->ran || glance->stale) || !budget_take(&cpu->scan_budget, 0, now_ns))
        return false;
    int64_t newest_pid = read_newest_pid(cpu);
    if (!glance->stale && newest_pid > 0 && newest_pid == cpu->newest_pid)
        return false;
    cpu->newest_pid = newest_pid;
    int64_t before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    unsigned generation = cpu->tree->generation;
    tree_scan(cpu->tree, now_ns);
    int64_t cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
    /* On a busy machine the new pids are mostly other people's. */
    if (generation == cpu->tree->generation && cost_ns > SCAN_DEAR_NS)
        cost_ns *= SCAN_FRUITLESS_PENALTY;
    budget_settle(&cpu->scan_budget, cost_ns);
    return true;
}

/* Waking is most of the cost, and a bin is due within 100 ms. Records lose nothing by waiting, and
 * a large tree little, as most of it is read only in turns. */
int64_t cpu_period_ns(const struct cpu *cpu)
{
    if (!cpu->polling)
        return NS_PER_S / 14 + 1;
    return NS_PER_S / (HASH_COUNT(cpu->tree->processes) < LARGE_TREE_PROCESSES ? 25 : 16);
}

void cpu_catch_up(struct cpu *cpu, int64_t now_ns)
{
    if (!cpu->polling)
        merge_records(cpu, now_ns / NS_PER_MS - LAG_MS, now_ns);
}

void cpu_advance(struct cpu *cpu, int64_t now_ns, bool scanned)
{
    cpu_catch_up(cpu, now_ns);
    if (!cpu->polling) {
        if (scanned)
            cpu->unbinned_ns = totals_cpu_ns(&cpu->tree->totals.reported) - cpu->spans.busy_ns;
        else
            tree_glance_at_busy(cpu->tree, now_ns);
        return;
    }
    struct tree_glance glance = tree_glance(cpu->tree, now_ns);
    if (!scanned && rescan(cpu, &glance, now_ns))
        glance = tree_glance(cpu->tree, now_ns);
    spread_advance(&cpu->spread, now_ns / NS_PER_MS, glance.cpu_ns, glance.threads);
}

void cpu_finish(struct cpu *cpu, int64_t end_ns)
{
    int64_t until_ms = end_ns / NS_PER_MS + 1;
    if (!cpu->polling)
        merge_records(cpu, until_ms, end_ns);
    if (cpu->polling)
        spread_finish(&cpu->spread, until_ms, totals_cpu_ns(&cpu->tree->totals.reported));
    rings_close(&cpu->rings);
}
