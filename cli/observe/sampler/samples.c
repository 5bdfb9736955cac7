#include "cli/observe/sampler/samples.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "common/clock.h"

/* The kernel is tried on this process. */
static struct rings_refusal try_perf(void)
{
    const char *method = getenv("MILLIMON_SAMPLE_METHOD");
    if (method && strcmp(method, "timer") == 0)
        return (struct rings_refusal){"MILLIMON_SAMPLE_METHOD asks for it", ""};
    struct cpuset cpus;
    cpuset_open(&cpus, getpid());
    struct rings_refusal refusal = rings_check_size(&cpus, "");
    if (refusal.reason[0] && !(method && strcmp(method, "perf") == 0))
        return refusal;
    int error = perf_probe(&cpus);
    refusal = rings_explain(0);
    if (error)
        snprintf(refusal.reason, sizeof refusal.reason, "the kernel refuses perf events (%s%s)",
                 strerror(-error),
                 error == -EACCES ? "; sysctl kernel.perf_event_paranoid=2 allows them" : "");
    return refusal;
}

void samples_choose(struct samples *samples)
{
    snprintf(samples->fallback, sizeof samples->fallback, "%s", try_perf().reason);
}

const char *samples_start(struct samples *samples, struct tree *tree)
{
    int64_t period_ns = NS_PER_S / samples->hz;
    samples->tree = tree;
    int error =
        samples->fallback[0] ? 0 : perf_attach(&samples->perf, tree, period_ns, samples->collector);
    if (error) {
        struct rings_refusal words = rings_explain(error);
        snprintf(samples->refusal, sizeof samples->refusal, "%s; %s", words.reason, words.remedy);
        rings_close(&samples->perf.rings);
        return tree->adopts ? strerror(-error) : samples->refusal;
    }
    samples->earlier = tree->adopts ? samples->earlier : tree->totals.reported;
    /* Where a library is preloaded anyway, its timer finds the system calls that perf may not see.
     */
    if (samples->letters->mailbox && !samples->perf.sees_kernel)
        letters_ask_for_samples(samples->letters, period_ns, !samples->fallback[0]);
    return NULL;
}

void samples_note_due(struct samples *samples)
{
    const struct totals *now = &samples->tree->totals.reported, *earlier = &samples->earlier;
    int64_t period_ns = NS_PER_S / samples->hz,
            all_ns = totals_cpu_ns(now) - totals_cpu_ns(earlier);
    int64_t kernel_ns = samples->fallback[0] || samples->perf.sees_kernel
                            ? 0
                            : now->values[USAGE_SYSTEM_NS] - earlier->values[USAGE_SYSTEM_NS];
    samples->due = (struct due){(uint64_t)(all_ns / period_ns), (uint64_t)(kernel_ns / period_ns)};
}

void samples_read(struct samples *samples)
{
    if (!samples->fallback[0])
        rings_read(&samples->perf.rings, clock_now_ns(), perf_take, samples->collector);
    gaps_fill(&samples->gaps, samples->collector, samples->due, samples->letters->kernel_weight);
}

void samples_explain(struct samples *samples, uint64_t cut, struct uplink *uplink)
{
    bool by_timer = samples->fallback[0];
    char loss[48] = "", missed[96] = "", hints[UPLINK_NOTICE_BYTES];
    uint64_t lost = samples->collector->lost_weight;
    if (lost)
        snprintf(loss, sizeof loss, "; %" PRIu64 " were lost", lost);
    size_t missed_threads = samples->perf.rings.refused + samples->perf.rings.started;
    if (missed_threads)
        snprintf(missed, sizeof missed,
                 "; up to %zu of the threads are left out, being privileged or just starting",
                 missed_threads);
    bool lacks_cpus = !by_timer && samples->tree->cpuset.count > samples->perf.rings.cpuset_count;
    uplink_notify(uplink, NOTICE_SAMPLE_METHOD, by_timer ? "timer" : "perf");
    uplink_notify(
        uplink, "sample", "%d samples a CPU-second, by %s%s%s%s%s", samples->hz,
        by_timer ? "a preloaded CPU timer, since " : "perf events", samples->fallback, loss, missed,
        lacks_cpus ? "; there are none from the CPUs that the job gained after its start" : "");
    modules_advise(&samples->collector->unwinder.modules, samples->collector->weight, hints,
                   sizeof hints);
    if (hints[0])
        uplink_notify(uplink, "sample_hint", "%s", hints);
    gaps_describe(&samples->gaps, samples->collector->weight, cut, samples->hz, by_timer, hints,
                  sizeof hints);
    if (hints[0])
        uplink_notify(uplink, "sample_gaps", "%s", hints);
}
