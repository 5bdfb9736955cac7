/* The finding about a few events that take far longer than the rest. */
#include <inttypes.h>
#include <string.h>

#include "common/utf8.h"
#include "daemon/model/findings/finding.h"
#include "proto/shared/histogram.h"

enum { LEAST_EVENTS = 20, NAMED_EVENTS = 3, PATH_NAMES = 4, NAME_BYTES = 100 };

#define TIMES_MEDIAN 10
#define TIMES_P90 5
/* Less may be the scheduler's doing. */
#define LEAST_DURATION_NS 3e7
#define LEAST_LOSS_NS 1e8
#define LEAST_SHARE 0.05

struct outliers {
    const struct process *process;
    double least_ns, median_ns, count, lost_ns;
};

/* The histogram stands in for those that the list of the slowest has no room for. */
static void add_unlisted(struct outliers *found, const struct durations *durations)
{
    const struct histogram *histogram = &durations->all.histogram;
    unsigned below =
        histogram_bucket((uint64_t)durations->slowest[durations->slow_count - 1].duration_ns);
    for (unsigned i = 0; i < histogram->size && histogram->first + i < below; i++) {
        double middle_ns = (double)histogram_middle_ns(histogram->first + i);
        double count = middle_ns >= found->least_ns ? (double)histogram->counts[i] : 0;
        found->count += count;
        found->lost_ns += count * (middle_ns - found->median_ns);
    }
}

/* A thread's first or last event is like the rest only where most are, as with a thread for each.
 */
static bool is_outlier(const struct outliers *found, const struct slow_event *event)
{
    const struct durations *durations = &found->process->durations;
    return (!event->is_edge || durations->edge_count > durations->all.totals.count / 2) &&
           (double)event->duration_ns >= found->least_ns;
}

static struct outliers find_outliers(const struct process *process)
{
    const struct durations *durations = &process->durations;
    struct outliers found = {.process = process};
    if (durations->all.totals.count < LEAST_EVENTS || durations->slow_count == 0)
        return found;
    found.median_ns = region_quantile_ns(&durations->all, 0.5);
    found.least_ns = fmax(fmax(TIMES_MEDIAN * found.median_ns, LEAST_DURATION_NS),
                          TIMES_P90 * region_quantile_ns(&durations->all, 0.9));
    for (size_t i = 0; i < durations->slow_count; i++) {
        if (is_outlier(&found, &durations->slowest[i])) {
            found.count++;
            found.lost_ns += (double)durations->slowest[i].duration_ns - found.median_ns;
        }
    }
    if (found.count > 0)
        add_unlisted(&found, durations);
    return found;
}

/* Its heaviest path, if that took most of its time. */
static bool say_path(struct finding *finding, const struct job *job, const struct slow_event *event)
{
    struct reader in = reader_of(event->paths.data, event->paths.size);
    if (!reader_more(&in) || reader_get(&in) < (uint64_t)event->duration_ns / 2)
        return false;
    struct reader names = reader_blob(&in);
    size_t left = 0;
    for (const uint8_t *at = names.at; at < names.end; at++)
        left += *at == '\0';
    finding_say(finding, ", mostly in %s", left > PATH_NAMES ? "... > " : "");
    for (; left > 0; left--, names.at += strlen((const char *)names.at) + 1) {
        const char *name = places_label(&job->places, (const char *)names.at);
        if (left <= PATH_NAMES)
            finding_say(finding, "%.*s%s", (int)utf8_cut(name, strnlen(name, NAME_BYTES)), name,
                        left > 1 ? " > " : "");
    }
    return true;
}

bool judge_slow_events(const struct verdicts *verdicts, struct finding *finding)
{
    const struct job *job = verdicts->job;
    struct outliers worst = {0};
    for (size_t i = 0; i < job->process_count; i++) {
        struct outliers found = find_outliers(job->processes[i]);
        double all_ns = (double)job->processes[i]->durations.all.totals.total_ns;
        if (found.lost_ns > worst.lost_ns && found.lost_ns >= LEAST_SHARE * all_ns)
            worst = found;
    }
    if (!worst.process || worst.lost_ns < LEAST_LOSS_NS)
        return false;
    const struct durations *durations = &worst.process->durations;
    const struct slow_event *slowest = durations->slowest;
    while (!is_outlier(&worst, slowest))
        slowest++;
    double share = worst.lost_ns / (double)durations->all.totals.total_ns;
    *finding = (struct finding){.cost = fmin(share, 1),
                                .who = process_who(worst.process),
                                .evidence = {{"events", worst.count},
                                             {"slowest_event", (double)slowest->number},
                                             {"slowest_s", (double)slowest->duration_ns / NS_PER_S},
                                             {"median_s", worst.median_ns / NS_PER_S},
                                             {"lost_s", worst.lost_ns / NS_PER_S},
                                             {"share", share}}};
    finding_say(finding, "Event%s", worst.count > 1 ? "s" : "");
    double named = 0;
    for (const struct slow_event *event = slowest;
         event < durations->slowest + durations->slow_count && named < NAMED_EVENTS; event++)
        if (is_outlier(&worst, event) && ++named > 0)
            finding_say(finding, "%s %" PRIu64,
                        named == 1             ? ""
                        : named == worst.count ? " and"
                                               : ",",
                        event->number);
    if (worst.count > named)
        finding_say(finding, " and %.0f more", worst.count - named);
    finding_say(finding, " took %s%.3g s where the median is %.3g s",
                worst.count > 1 ? "up to " : "", (double)slowest->duration_ns / NS_PER_S,
                worst.median_ns / NS_PER_S);
    finding->advice = say_path(finding, job, slowest)
                          ? "Look at what sends those events down that path."
                          : "Put regions around the steps of an event to see which one is slow.";
    finding_say(finding, ".");
    return true;
}
