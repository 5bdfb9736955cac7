/* Is it leaking? */
#include <math.h>
#include <string.h>

#include "cli/client/job.h"
#include "cli/report/growth.h"
#include "cli/report/report.h"
#include "cli/terminal/page.h"
#include "cli/terminal/ranking.h"

enum { MOST_OTHERS = 4 };

static void print_verdict(FILE *out, const char *who, const struct growth *growth,
                          const cJSON *jump)
{
    struct figure rise = format_kb(growth->rise_kb);
    switch (growth->verdict) {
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
                 who, format_kb(growth->jump_kb).text, json_digits(jump, "from").text,
                 json_digits(jump, "event").text, format_percent(growth->jump_share, 1).text,
                 growth->jump_share < 0.9 ? " The rest may be a leak." : "");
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
static void print_other_rises(FILE *out, const cJSON *process, bool rss_rises)
{
    int shown = 0;
    const cJSON *fit = NULL;
    cJSON_ArrayForEach (fit, json_at(process, "leak")) {
        const char *name = fit->string ? fit->string : "";
        double slope = json_number(fit, "per_event");
        bool follows_rss = strcmp(name, "pss_kb") == 0 || strcmp(name, "rss_kb") == 0 ||
                           (rss_rises && strcmp(name, "vmem_kb") == 0);
        if (!follows_rss && json_number(fit, "points") >= GROWTH_LEAST_POINTS &&
            slope > 10 * json_number(fit, "stderr") && shown++ < MOST_OTHERS)
            page_paragraph(out, "    ", "%s rises by %s per event, standard error %s", name,
                           format_number(slope).text,
                           format_number(json_number(fit, "stderr")).text);
    }
}

static void print_process(FILE *out, const cJSON *process, bool named)
{
    struct growth growth = growth_by_event(process);
    char who[sizeof(struct label) + 2] = "";
    if (named)
        snprintf(who, sizeof who, "%s: ", job_process_label(process).text);
    const cJSON *jump = json_at(process, "growth.jump");
    print_verdict(out, who, &growth, jump);
    page_paragraph(out, "    ", "slope %s per event, standard error %s, from %s points",
                   format_kb_change(growth.slope).text, format_kb(growth.standard_error).text,
                   format_count(growth.points).text);
    if (jump && growth.verdict != GROWTH_JUMP && growth.jump_kb > 10 * fabs(growth.slope))
        page_paragraph(out, "    ", "largest single rise: %s at event %s",
                       format_kb(growth.jump_kb).text, json_digits(jump, "event").text);
    print_other_rises(out, process, growth.verdict >= GROWTH_JUMP);
}

static void print_verdict_by_time(FILE *out, const struct growth *growth)
{
    struct figure rise = format_kb(growth->rise_kb);
    switch (growth->verdict) {
    case GROWTH_STEADY:
        page_say(out, "Possibly: rss rises steadily over time, by about %s.", rise.text);
        break;
    case GROWTH_UNEVEN:
        page_say(
            out,
            "Possibly: rss rises by about %s, but the run is too short or too uneven to be sure.",
            rise.text);
        break;
    case GROWTH_JUMP:
        page_say(out, "One jump rather than a leak: rss rose by %s about %s into the job.%s",
                 format_kb(growth->jump_kb).text, format_seconds(growth->jump_at).text,
                 growth->jump_share < 0.9 ? " It also rises apart from that." : "");
        break;
    case GROWTH_STOPPED:
        page_say(out, "Probably not: rss rose at first, then stopped rising.");
        break;
    case GROWTH_SLIGHT:
        page_say(out, "Hardly: rss rises by only about %s in all.", rise.text);
        break;
    default:
        page_say(out, "No sign of it: rss does not rise over time beyond its scatter.");
    }
}

static void print_by_time(FILE *out, const cJSON *usage, bool has_events)
{
    struct growth growth = growth_by_time(usage);
    if (has_events)
        page_say(out,
                 "Too few events for a slope: that takes %d with a measured rss, from "
                 "number %d on.",
                 GROWTH_LEAST_POINTS, GROWTH_FIRST_EVENT);
    if (growth.verdict == GROWTH_UNKNOWN) {
        page_say(out,
                 "Cannot tell: a trend over time takes %d s, and %d samples of rss after "
                 "start-up.",
                 GROWTH_LEAST_S, GROWTH_LEAST_POINTS);
        return;
    }
    if (json_at(usage, "host"))
        page_say(out, "Judged on %s, the node that used most memory.", json_string(usage, "host"));
    print_verdict_by_time(out, &growth);
    page_paragraph(out, "    ", "slope %s per minute, standard error %s, from %s samples",
                   format_kb_change(60 * growth.slope).text,
                   format_kb(60 * growth.standard_error).text, format_count(growth.points).text);
    if (growth.verdict >= GROWTH_UNEVEN)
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
        struct growth growth = growth_by_event(process);
        has_events = has_events || json_number(process, "events.count") > 0;
        growing += growth.verdict >= GROWTH_UNEVEN;
        /* By verdict, then by slope. */
        if (growth.verdict != GROWTH_UNKNOWN)
            ranking_offer(&ranking, process, 4.0 * growth.verdict + atan(growth.slope));
    }
    if (ranking.count == 0)
        print_by_time(out, json_at(document, "usage"), has_events);
    if (ranking.offered > ranking.count)
        page_say(out, "rss keeps rising in %s of %s processes with events. The worst:",
                 format_count(growing).text, format_count(ranking.offered).text);
    for (int i = 0; i < ranking.count; i++)
        print_process(out, ranking.best[i].item, json_count(document, "report.processes") > 1);
    print_outlook(out, document);
}
