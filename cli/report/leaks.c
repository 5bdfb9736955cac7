/* Is it leaking? */
#include <math.h>
#include <string.h>

#include "cli/client/job.h"
#include "cli/report/report.h"
#include "cli/terminal/page.h"
#include "cli/terminal/ranking.h"
#include "daemon/model/findings/evidence/growth.h"

enum { MOST_OTHERS = 4 };

static enum growth_verdict verdict_of(const cJSON *growth)
{
    enum growth_verdict verdict = GROWTH_VERDICTS - 1;
    while (verdict > GROWTH_UNKNOWN &&
           strcmp(json_string(growth, "verdict"), growth_names[verdict]) != 0)
        verdict--;
    return verdict;
}

static void print_verdict(FILE *out, const char *who, const cJSON *growth)
{
    struct figure rise = format_kb(json_number(growth, "rise_kb"));
    switch (verdict_of(growth)) {
    case GROWTH_STEADY:
        page_say(out,
                 "%sVery likely: rss rises steadily, by about %s so far. A cache that is "
                 "still filling looks the same.",
                 who, rise.text);
        break;
    case GROWTH_UNEVEN:
        page_say(out,
                 "%sPossibly: rss rises by about %s, but unevenly or over few events. A "
                 "longer run would tell.",
                 who, rise.text);
        break;
    case GROWTH_JUMP:
        page_say(out,
                 "%sOne jump rather than a leak: rss rose by %s between events %s and %s, "
                 "which explains about %s of the slope.%s",
                 who, format_kb(json_number(growth, "jump.rss_kb")).text,
                 json_digits(growth, "jump.from").text, json_digits(growth, "jump.event").text,
                 format_percent(json_number(growth, "jump_share"), 1).text,
                 json_is(growth, "rest_rises") ? " The rest may be a leak." : "");
        break;
    case GROWTH_SLIGHT:
        page_say(out,
                 "%sHardly: rss rises by about %s in all, too little to tell from the "
                 "allocator's own steps.",
                 who, rise.text);
        break;
    default:
        page_say(out, "%sNo sign of it: rss does not rise beyond its scatter.", who);
    }
}

/* Address space and the program's own figures can leak while rss does not. */
static void print_other_rises(FILE *out, const cJSON *process)
{
    const cJSON *name = cJSON_GetArrayItem(json_at(process, "growth.others_rising"), 0);
    for (int shown = 0; name && shown < MOST_OTHERS; name = name->next, shown++) {
        const cJSON *fit =
            cJSON_GetObjectItemCaseSensitive(json_at(process, "leak"), json_string(name, ""));
        page_paragraph(out, "    ", "%s rises by %s per event, standard error %s",
                       json_string(name, ""), format_number(json_number(fit, "per_event")).text,
                       format_number(json_number(fit, "stderr")).text);
    }
}

static void print_process(FILE *out, const cJSON *process, bool named)
{
    const cJSON *growth = json_at(process, "growth"), *fit = json_at(process, "leak.rss_kb");
    char who[sizeof(struct label) + 2] = "";
    if (named)
        snprintf(who, sizeof who, "%s: ", job_process_label(process).text);
    print_verdict(out, who, growth);
    page_paragraph(out, "    ", "slope %s per event, standard error %s, from %s points%s",
                   format_kb_change(json_number(fit, "per_event")).text,
                   format_kb(json_number(fit, "stderr")).text,
                   format_count(json_number(fit, "points")).text,
                   json_is(process, "events.by_arrival") ? " in order of arrival" : "");
    if (json_is(growth, "jump_stands_out"))
        page_paragraph(out, "    ", "largest single rise: %s at event %s",
                       format_kb(json_number(growth, "jump.rss_kb")).text,
                       json_digits(growth, "jump.event").text);
    print_other_rises(out, process);
}

static void print_verdict_by_time(FILE *out, const char *what, const cJSON *growth)
{
    struct figure rise = format_kb(json_number(growth, "rise_kb"));
    switch (verdict_of(growth)) {
    case GROWTH_STEADY:
        page_say(out, "Possibly: %s rises steadily over time, by about %s.", what, rise.text);
        break;
    case GROWTH_UNEVEN:
        page_say(
            out,
            "Possibly: %s rises by about %s, but the run is too short or too uneven to be sure.",
            what, rise.text);
        break;
    case GROWTH_JUMP:
        page_say(out, "One jump rather than a leak: %s rose by %s about %s into the job.%s", what,
                 format_kb(json_number(growth, "jump_kb")).text,
                 format_seconds(json_number(growth, "jump_at_s")).text,
                 json_is(growth, "rest_rises") ? " It also rises apart from that." : "");
        break;
    case GROWTH_STOPPED:
        page_say(out, "Probably not: %s rose at first, then stopped rising.", what);
        break;
    case GROWTH_SLIGHT:
        page_say(out, "Hardly: %s rises by only about %s in all.", what, rise.text);
        break;
    default:
        page_say(out, "No sign of it: %s does not rise over time beyond its scatter.", what);
    }
    page_paragraph(out, "    ", "slope %s per minute, standard error %s, from %s samples",
                   format_kb_change(60 * json_number(growth, "kb_per_s")).text,
                   format_kb(60 * json_number(growth, "stderr")).text,
                   format_count(json_number(growth, "points")).text);
}

static void print_by_time(FILE *out, const cJSON *document, bool has_events)
{
    const cJSON *growth = json_at(document, "report.verdicts.growth");
    const cJSON *usage = json_at(document, "usage");
    if (has_events)
        page_say(out,
                 "Too few events for a slope: that takes %d with a measured rss, from "
                 "number %d on.",
                 GROWTH_LEAST_POINTS, GROWTH_FIRST_EVENT);
    if (verdict_of(growth) == GROWTH_UNKNOWN) {
        page_say(out,
                 "Cannot tell: a trend over time takes %d s, and %d samples of rss after "
                 "start-up.",
                 GROWTH_LEAST_S, GROWTH_LEAST_POINTS);
        return;
    }
    if (json_at(usage, "host"))
        page_say(out, "Judged on %s, the node that used most memory.", json_string(usage, "host"));
    print_verdict_by_time(out, "rss", growth);
    if (verdict_of(growth) >= GROWTH_UNEVEN)
        page_say(out,
                 "This is weak evidence: a job that loads more data or starts more processes "
                 "looks the same. With millimon_event(), growth is measured per unit of work.");
}

static void print_outlook(FILE *out, const cJSON *document)
{
    const cJSON *cgroup = json_at(document, "report.cgroup");
    double left_s = json_number(cgroup, "limit_in_s");
    const char *host = json_string(cgroup, "host");
    if (left_s >= 0)
        page_say(out, "At this rate it reaches the memory limit of %s%s%s about %s %s, at %s.",
                 format_kb(json_number(cgroup, "limit_kb")).text, host[0] ? " on " : "", host,
                 format_seconds(left_s).text,
                 report_is_saved(document) ? "after it was last seen" : "from now",
                 format_date(job_until_ms(document) + 1000 * left_s).text);
}

void report_leaks(FILE *out, const cJSON *document)
{
    struct ranking ranking = {.limit = REPORT_PARAGRAPHS};
    int growing = 0;
    bool has_events = false;
    const cJSON *process = NULL;
    cJSON_ArrayForEach (process, json_at(document, "report.processes")) {
        const cJSON *growth = json_at(process, "growth");
        has_events = has_events || json_number(process, "events.count") > 0;
        growing += verdict_of(growth) >= GROWTH_UNEVEN;
        /* By verdict, then by slope. */
        if (verdict_of(growth) != GROWTH_UNKNOWN)
            ranking_offer(&ranking, process,
                          4.0 * verdict_of(growth) +
                              atan(json_number(process, "leak.rss_kb.per_event")));
    }
    /* Where the heap is sampled, a finding has weighed it against rss over time. */
    bool tells_by_time =
        verdict_of(json_at(document, "report.verdicts.growth")) != GROWTH_UNKNOWN &&
        !(2 * json_number(document, "heap_peak.total") >
          1024 * json_number(document, "report.peak.rss_kb"));
    bool tells_of_rss =
        has_events || tells_by_time || json_at(document, "report.cgroup.limit_in_s");
    const cJSON *of_gpu = json_at(document, "report.verdicts.gpu_growth");
    if (!tells_of_rss && verdict_of(of_gpu) == GROWTH_UNKNOWN)
        return;
    fputs("\nIs it leaking?\n", out);
    if (tells_of_rss && ranking.count == 0)
        print_by_time(out, document, has_events);
    if (ranking.offered > ranking.count)
        page_say(out, "rss keeps rising in %s of %s processes with events. The worst:",
                 format_count(growing).text, format_count(ranking.offered).text);
    for (int i = 0; i < ranking.count; i++)
        print_process(out, ranking.best[i].item, json_count(document, "report.processes") > 1);
    print_outlook(out, document);
    if (verdict_of(of_gpu) != GROWTH_UNKNOWN)
        print_verdict_by_time(out, "GPU memory", of_gpu);
}
