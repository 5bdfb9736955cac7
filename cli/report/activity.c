/* What was it doing last? */
#include <limits.h>
#include <math.h>
#include <string.h>

#include "cli/client/job.h"
#include "cli/report/report.h"
#include "cli/terminal/page.h"
#include "cli/terminal/ranking.h"
#include "daemon/model/jobs/parts/life.h"

#define LEAD "    "

enum { MOST_STACKS = 8 };

static struct figure how_long_before(const cJSON *document, const cJSON *item, double end_ms,
                                     double time_ms)
{
    if (isnan(end_ms - time_ms))
        return format_figure("at an unknown time");
    const char *while_running = report_is_saved(document) ? "before it was last seen" : "ago";
    return format_figure("%s %s", format_seconds(fmax(0, end_ms - time_ms) / 1000).text,
                         job_is(item, "running") ? while_running : "before the end");
}

static void print_events(FILE *out, const cJSON *document, const cJSON *process)
{
    struct figure rate = {""};
    if (json_at(process, "events.per_second"))
        rate = format_figure(", %s a second",
                             format_number(json_number(process, "events.per_second")).text);
    struct figure when = how_long_before(document, process, report_until_ms(document, process),
                                         json_number(process, "last_event_ms"));
    page_paragraph(out, LEAD, "last event: %s, %s (%s in all%s)",
                   json_digits(process, "events.latest").text, when.text,
                   format_count(json_number(process, "events.count")).text, rate.text);
}

static bool has_crashed(const cJSON *process)
{
    double signal = json_number(process, "signal");
    return signal > 0 && signal < INT_MAX &&
           life_is_crash(&(struct life){.state = STATE_KILLED, .signal = (int)signal});
}

static bool are_alike(const cJSON *open, const cJSON *other)
{
    return strcmp(json_string(open, "name"), json_string(other, "name")) == 0 &&
           cJSON_Compare(json_at(open, "stack"), json_at(other, "stack"), true);
}

/* Threads with one name and one stack share a line. Nothing tells which thread crashed, so where
 * one may have, no line is left out. */
static void print_open_regions(FILE *out, const cJSON *process)
{
    const cJSON *list = json_at(process, "open_regions"), *open = NULL;
    bool is_whole = has_crashed(process) || job_is(process, "vanished");
    int lines = 0, left = cJSON_GetArraySize(list);
    cJSON_ArrayForEach (open, list) {
        const cJSON *first = list->child;
        while (first != open && !are_alike(first, open))
            first = first->next;
        if (first != open)
            continue;
        if (lines++ == MOST_STACKS && !is_whole)
            break;
        int alike = 0;
        for (const cJSON *other = open->next; other; other = other->next)
            alike += are_alike(open, other);
        left -= 1 + alike;
        page_paragraph(out, LEAD, "thread %s (%s)%s in: %s", json_digits(open, "thread").text,
                       json_string(open, "name"),
                       alike ? format_figure(" and %d more", alike).text : "",
                       job_stack_label(json_at(open, "stack")).text);
    }
    if (left > 0)
        page_paragraph(out, LEAD, "and %d more threads in regions", left);
}

static void print_process(FILE *out, const cJSON *document, const cJSON *process)
{
    page_say(out, "%s", job_process_label(process).text);
    if (json_at(process, "events.last"))
        print_events(out, document, process);
    const char *phase = job_last_phase(document, process);
    if (phase)
        page_paragraph(out, LEAD, "phase: %s", phase);
    print_open_regions(out, process);
    if (json_number(process, "exit_code") != 0)
        report_last_spans(out, LEAD, document, process);
}

/* Without instrumentation, the processes that were alive last are the best hint. */
static void print_last_processes(FILE *out, const cJSON *document)
{
    struct ranking last = {.limit = REPORT_PARAGRAPHS};
    const cJSON *process = NULL;
    cJSON_ArrayForEach (process, json_at(document, "report.processes"))
        if (!json_at(process, "folded"))
            ranking_offer(&last, process, report_until_ms(document, process));
    page_say(out, "The job has no events, phases or open regions to tell. Its last processes:");
    for (int i = 0; i < last.count; i++) {
        process = last.best[i].item;
        struct figure when = how_long_before(document, json_at(document, "report.job"),
                                             job_until_ms(document), last.best[i].score);
        if (last.best[i].score > job_until_ms(document) - 0.5)
            when = format_figure("the end");
        bool running = job_is(process, "running");
        page_paragraph(out, LEAD, "%s, %s%s", job_process_label(process).text,
                       running ? (report_is_saved(document) ? "last seen running" : "running")
                               : "until ",
                       running ? "" : when.text);
    }
}

void report_activity(FILE *out, const cJSON *document)
{
    struct ranking ranking = {.limit = REPORT_PARAGRAPHS};
    const cJSON *process = NULL;
    cJSON_ArrayForEach (process, json_at(document, "report.processes")) {
        bool in_region = json_count(process, "open_regions") > 0;
        bool failed = job_is(process, "killed") || json_number(process, "exit_code") > 0;
        if (in_region || json_at(process, "events.last") || json_count(process, "phases") > 0)
            ranking_offer(&ranking, process,
                          8 * has_crashed(process) + 4 * failed + 2 * !job_is(process, "finished") +
                              in_region);
    }
    bool is_live = job_is(json_at(document, "report.job"), "running") && !report_is_saved(document);
    bool has_hint = json_count(document, "report.processes") > 1 &&
                    json_number(document, "report.job.exit_code") != 0;
    if (ranking.count > 0 || has_hint || json_count(document, "usage.marks") > 0)
        fputs(is_live ? "\nWhat is it doing?\n" : "\nWhat was it doing last?\n", out);
    for (int i = 0; i < ranking.count; i++)
        print_process(out, document, ranking.best[i].item);
    if (ranking.offered > ranking.count)
        page_say(out, "and %s more processes; --json has them all",
                 format_count(ranking.offered - ranking.count).text);
    if (ranking.count == 0 && has_hint)
        print_last_processes(out, document);

    const cJSON *mark = NULL, *each = NULL;
    cJSON_ArrayForEach (each, json_at(document, "usage.marks"))
        if (!(json_number(each, "time_ms") < json_number(mark, "time_ms")))
            mark = each;
    if (mark)
        page_say(out, "Last mark: %s, %s", json_string(mark, "name"),
                 how_long_before(document, json_at(document, "report.job"), job_until_ms(document),
                                 json_number(mark, "time_ms"))
                     .text);
}
