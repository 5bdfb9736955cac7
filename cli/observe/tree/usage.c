#include "cli/observe/tree/usage.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum {
    PSS_PER_MILLE = 5,
    PSS_BURST_NS = 5000000,
    /* Reading smaps_rollup takes about 10 ms for each GB. */
    PSS_FIXED_NS = 50000,
    PSS_NS_PER_KB = 10,
    NETWORK_TEXT_BYTES = 65536,
};

static bool read_network(const struct gauge *gauge, int64_t values[NETWORK_FIELDS])
{
    char text[NETWORK_TEXT_BYTES];
    size_t size = 0;
    ssize_t got;
    while ((got = pread(gauge->network_fd, text + size, sizeof text - 1 - size, (off_t)size)) > 0)
        size += (size_t)got;
    text[size] = '\0';
    return got == 0 && size < sizeof text - 1 && parse_network(text, values);
}

void gauge_open(struct gauge *gauge, struct tree *tree, struct notices *notices, int64_t now_ns)
{
    *gauge = (struct gauge){
        .tree = tree,
        .notices = notices,
        .pss_allowance = allowance_make(PSS_PER_MILLE, PSS_BURST_NS, now_ns),
        .network_fd = openat(tree->root->files[FILE_FOLDER], "net/dev", O_RDONLY | O_CLOEXEC),
        .has_io = !tree->root->io_error,
    };
    if (read_network(gauge, gauge->network_last))
        return;
    notices_post(notices, TOPIC_NETWORK, "not measured: /proc/net/dev cannot be read");
    gauge_close(gauge);
}

void gauge_close(struct gauge *gauge)
{
    if (gauge->network_fd >= 0)
        close(gauge->network_fd);
    gauge->network_fd = -1;
}

static void add_network(struct gauge *gauge, struct sample *sample)
{
    int64_t values[NETWORK_FIELDS];
    if (gauge->network_fd < 0 || !read_network(gauge, values))
        return;
    for (int i = 0; i < NETWORK_FIELDS; i++) {
        /* The sum falls when a device is removed. */
        gauge->network_total[i] += larger(values[i] - gauge->network_last[i], 0);
        gauge->network_last[i] = values[i];
        sample_set(sample, USAGE_RX_BYTES + i, gauge->network_total[i]);
    }
}

static bool has_memory(const struct process *process)
{
    return !process->end_ns && sample_has(&process->levels, USAGE_RSS_KB);
}

/* A reading holds until rss moves by 1%, the pages may be shared differently, or it is old. Returns
 * the cost of replacing those that do not. */
static int64_t expire_pss(struct gauge *gauge, int64_t now_ns)
{
    bool regrouped = gauge->pss_generation != gauge->tree->generation;
    gauge->pss_generation = gauge->tree->generation;
    int64_t cost_ns = 0;
    for (struct process *process = gauge->tree->processes; process; process = process->hh.next) {
        int64_t rss_kb = process->levels.values[USAGE_RSS_KB];
        if (regrouped || now_ns - process->pss_ns >= TREE_REREAD_NS ||
            llabs(rss_kb - process->pss_rss_kb) * 100 > rss_kb)
            process->pss_ns = 0;
        if (has_memory(process) && !process->pss_ns)
            cost_ns += PSS_FIXED_NS + rss_kb * PSS_NS_PER_KB;
    }
    return cost_ns;
}

/* All or none, since a sum over some of the processes would mislead. */
static void read_pss(struct gauge *gauge, int64_t now_ns)
{
    struct tree *tree = gauge->tree;
    int64_t cost_ns = expire_pss(gauge, now_ns);
    if (cost_ns == 0)
        return;
    if (!allowance_covers(&gauge->pss_allowance, cost_ns, now_ns)) {
        if (cost_ns > PSS_BURST_NS)
            notices_post(gauge->notices, TOPIC_PSS,
                         "pss and swap are null in some samples, to keep their cost under 0.5%%");
        return;
    }
    int64_t before_ns = sample_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    for (struct process *process = tree->processes; process; process = process->hh.next)
        if (has_memory(process) && !process->pss_ns)
            tree->peak_rss_kb = larger(tree->peak_rss_kb, process_read_pss(process, now_ns));
    allowance_spend(&gauge->pss_allowance, sample_clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns,
                    now_ns);
}

static void add_levels(struct gauge *gauge, struct sample *sample)
{
    bool has_pss = true;
    sample_set(sample, USAGE_THREADS, 0);
    sample_set(sample, USAGE_PROCESSES, 0);
    for (struct process *process = gauge->tree->processes; process; process = process->hh.next) {
        if (process->end_ns || process->is_cue)
            continue;
        struct sample own = process_sample(process, sample->time_ns);
        sample->values[USAGE_PROCESSES]++;
        for (int field = 0; field <= USAGE_THREADS; field++)
            if (sample_has(&own, field))
                sample_set(sample, field, sample->values[field] + own.values[field]);
        if (!has_memory(process) || process->pss_error == ESRCH)
            continue;
        has_pss &= process->pss_ns != 0;
        if (process->pss_error)
            notices_post(gauge->notices, TOPIC_PSS,
                         "pss and swap are null while a process's memory map cannot be read: %s",
                         strerror(process->pss_error));
        if (process->io_error)
            notices_post(gauge->notices, TOPIC_IO,
                         "a process's I/O cannot be read, and counts only once it has ended: %s",
                         strerror(process->io_error));
    }
    if (!has_pss)
        sample->present &= ~(UINT64_C(1) << USAGE_PSS_KB | UINT64_C(1) << USAGE_SWAP_KB);
}

static void explain_gaps(const struct gauge *gauge)
{
    if (gauge->tree->overflowed)
        notices_post(gauge->notices, TOPIC_PROCESSES,
                     "only %zu processes are followed at once; others count once they have ended",
                     gauge->tree->limit);
    if (gauge->tree->discarded)
        notices_post(gauge->notices, TOPIC_CHILDREN,
                     "a process ignores SIGCHLD, so its children count only to their last sample");
}

/* Until its exec, the root of a run has this program's memory. */
static bool is_own_copy(const struct tree *tree, const struct process *process)
{
    return tree->adopts && process == tree->root && process->stat.is_copy;
}

struct sample gauge_sample(struct gauge *gauge, int64_t now_ns)
{
    struct tree *tree = gauge->tree;
    for (struct process *process = tree->processes; process; process = process->hh.next)
        if (!process->end_ns && !is_own_copy(tree, process) &&
            (process->sampled_cpu_ns != process->read_cpu_ns || process->full_read_ns == now_ns))
            process_read_levels(process);
    read_pss(gauge, now_ns);
    struct sample sample = {.time_ns = now_ns};
    add_levels(gauge, &sample);
    for (int i = 0; i < (gauge->has_io ? TOTAL_FIELDS : TOTAL_IO); i++)
        sample_set(&sample, USAGE_FIRST_TOTAL + i, tree->ledger.reported.values[i]);
    add_network(gauge, &sample);
    explain_gaps(gauge);
    return sample;
}
