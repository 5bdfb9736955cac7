#include "cli/observe/cpu/cpu.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/observe/cpu/probe.h"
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
    ATTACH_ATTEMPTS = 3,
    LARGE_TREE_PROCESSES = 32,
};

static void start_polling(struct cpu *cpu, const char *reason, const char *remedy)
{
    switches_close(&cpu->switches);
    spans_free(&cpu->spans);
    cpu->polling = true;
    cpu->spread.next_ms = max_i64(cpu->spread.next_ms, cpu->spans.start_ms);
    cpu->spread.counted_ns = cpu->unbinned_ns + cpu->spans.busy_ns;
    cpu->loadavg_fd = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
    diagnostics_post(cpu->diagnostics, TOPIC_CPU_METHOD, "polling");
    diagnostics_post(cpu->diagnostics, TOPIC_CPU, "polled 16 to 25 times a second, since %s%s%s",
                     reason, *remedy ? "; " : "", remedy);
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

static int attach_to(struct cpu *cpu, const struct pids *tids)
{
    int error = switches_open(&cpu->switches);
    if (!error)
        error = spans_init(&cpu->spans, cpu->spread.sink, cpu->switches.rings.cpu_count, 0,
                           clock_now_ns());
    for (size_t i = 0; !error && i < tids->count; i++) {
        error = switches_attach(&cpu->switches, tids->items[i]);
        cpu->spans.alive += !error;
        if (!error && !cpu->tree->adopts)
            guess_running(cpu, tids->items[i]);
        if (error == -ESRCH)
            error = 0;
    }
    return error;
}

/* A thread that starts meanwhile may or may not inherit the events, so then it starts over. */
static int attach(struct cpu *cpu)
{
    struct pids before = {0}, after = {0};
    int error = -EAGAIN;
    for (int attempt = 0; error == -EAGAIN && attempt < ATTACH_ATTEMPTS; attempt++) {
        switches_close(&cpu->switches);
        spans_free(&cpu->spans);
        tree_threads(cpu->tree, &before);
        if ((error = attach_to(cpu, &before)))
            break;
        tree_scan(cpu->tree, clock_now_ns());
        tree_threads(cpu->tree, &after);
        if (before.count != after.count ||
            (after.count && memcmp(before.items, after.items, after.count * sizeof(pid_t)) != 0))
            error = -EAGAIN;
    }
    free(before.items);
    free(after.items);
    return error;
}

void cpu_open(struct cpu *cpu, struct tree *tree, struct diagnostics_log *diagnostics,
              struct bin_sink sink)
{
    int64_t now_ns = clock_now_ns();
    *cpu = (struct cpu){
        .tree = tree,
        .diagnostics = diagnostics,
        .spread = {sink, max_i64(sysconf(_SC_NPROCESSORS_ONLN), 1), now_ns / NS_PER_MS, 0, 1},
        .loadavg_fd = -1,
    };
    budget_init(&cpu->switch_budget, SWITCH_PER_MILLE, SWITCH_BURST_NS, now_ns);
    budget_init(&cpu->scan_budget, SCAN_PER_MILLE, SCAN_BURST_NS, now_ns);
    struct probe probe;
    probe_explain(&probe, attach(cpu));
    cpu->unbinned_ns = totals_cpu_ns(&tree->totals.reported);
    if (probe.available)
        diagnostics_post(diagnostics, TOPIC_CPU_METHOD, "switches");
    else
        start_polling(cpu, probe.reason, probe.remedy);
}

void cpu_close(struct cpu *cpu)
{
    switches_close(&cpu->switches);
    spans_free(&cpu->spans);
    if (cpu->loadavg_fd >= 0)
        close(cpu->loadavg_fd);
}

/* Keeps the last work and the end of a process that goes between scans. */
static void note_activity(struct tree *tree, const struct change *change)
{
    struct member *process = tree_find(tree, (pid_t)change->pid);
    if (!process || change->kind == CHANGE_BIRTH)
        return;
    /* Where threads overlap, a span has no known start, and is taken to be long. */
    if (change->kind != CHANGE_ON)
        process->unseen_ns +=
            process->on_cpu_ns ? change->time_ns - process->on_cpu_ns : TREE_UNSEEN_MOST_NS;
    process->on_cpu_ns = change->kind == CHANGE_ON ? change->time_ns : 0;
    if (change->kind == CHANGE_DEATH && change->tid == change->pid)
        process->left_ns = max_i64(change->time_ns, process->full_read_ns);
}

static void merge_records(struct cpu *cpu, int64_t until_ms, int64_t now_ns)
{
    if (!switches_read(&cpu->switches, until_ms * NS_PER_MS)) {
        start_polling(cpu, "the program switched faster than its records could be read", "");
        return;
    }
    spans_merge(&cpu->spans, cpu->switches.changes, cpu->switches.count, until_ms);
    for (size_t i = 0; i < cpu->switches.count; i++)
        note_activity(cpu->tree, &cpu->switches.changes[i]);
    int64_t cost_ns = (int64_t)cpu->switches.switch_count * SWITCH_COST_NS;
    if (!budget_take(&cpu->switch_budget, cost_ns, now_ns))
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
}
