/* What is wrong, and where the threads were. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "cli/client/job.h"
#include "cli/report/report.h"
#include "cli/terminal/page.h"
#include "common/decimal.h"
#include "common/demangle.h"

enum { FINDING_FRAMES = 6, MOST_NAMED_THREADS = 8, COMMAND_BYTES = 300 };

#define LEAD "      "

static bool are_alike(const cJSON *frame, const cJSON *other)
{
    return other && cJSON_Compare(frame, other, true);
}

/* A recursion takes one line. */
static void print_frames(FILE *out, const cJSON *frame, int most)
{
    for (int lines = 0; frame && lines < most; frame = frame->next, lines++) {
        int repeats = 0;
        for (; are_alike(frame, frame->next); repeats++)
            frame = frame->next;
        const char *function = json_string(frame, "function");
        char *brief = demangle_shorten(function);
        page_paragraph(out, LEAD, "%s%s%s%s%s%s", brief ? brief : function,
                       json_at(frame, "file") ? " at " : "", json_string(frame, "file"),
                       json_at(frame, "line") ? ":" : "", json_digits(frame, "line").text,
                       repeats ? format_figure(", %d times", repeats + 1).text : "");
        free(brief);
    }
    if (frame)
        page_paragraph(out, LEAD, "...");
}

static void print_command(FILE *out, const cJSON *report, const cJSON *finding)
{
    const cJSON *process = NULL, *found = NULL, *word = NULL;
    cJSON_ArrayForEach (process, json_at(report, "processes"))
        if (json_number(process, "pid") == json_number(finding, "pid") &&
            strcmp(json_string(process, "host"), json_string(finding, "host")) == 0)
            found = process;
    struct bytes words = {0};
    cJSON_ArrayForEach (word, json_at(found, "command")) {
        const char *text = json_string(word, "");
        append_format(&words, text[0] && !strpbrk(text, " \t\n") ? " %s" : " '%s'", text);
    }
    if (words.size > 0 && json_count(report, "processes") > 1)
        page_paragraph(out, "    ", "%s:%.*s%s", job_process_label(found).text, COMMAND_BYTES,
                       (const char *)words.data, words.size > COMMAND_BYTES ? "..." : "");
    bytes_free(&words);
}

void report_findings(FILE *out, const cJSON *report)
{
    const cJSON *finding = NULL;
    if (json_count(report, "findings") > 0)
        fputs("\nWhat is wrong?\n", out);
    cJSON_ArrayForEach (finding, json_at(report, "findings")) {
        page_paragraph(out, "  - ", "%s", json_string(finding, "summary"));
        print_frames(out, cJSON_GetArrayItem(json_at(finding, "at"), 0), FINDING_FRAMES);
        print_command(out, report, finding);
        page_paragraph(out, "    ", "%s", json_string(finding, "advice"));
    }
}

static void print_group(FILE *out, const cJSON *group, int most_frames)
{
    struct bytes names = {0};
    const cJSON *thread = NULL;
    int count = 0;
    cJSON_ArrayForEach (thread, json_at(group, "threads")) {
        if (count++ >= MOST_NAMED_THREADS)
            continue;
        append_format(&names, "%s%s", count > 1 ? ", " : "", json_digits(thread, "tid").text);
        if (json_at(thread, "rank"))
            append_format(&names, " (rank %s)", json_digits(thread, "rank").text);
        else if (json_number(thread, "pid") != json_number(thread, "tid"))
            append_format(&names, " (pid %s)", json_digits(thread, "pid").text);
        if (json_at(thread, "host"))
            append_format(&names, " on %s", json_string(thread, "host"));
    }
    append_format(&names, "%s",
                  count > MOST_NAMED_THREADS
                      ? format_figure(" and %d more", count - MOST_NAMED_THREADS).text
                      : "");
    page_say(out, "%s: %s %s", json_string(group, "state"), count > 1 ? "threads" : "thread",
             (const char *)names.data);
    bytes_free(&names);
    /* Of the runtime's own frames, only the one that the program called tells much. */
    const cJSON *first = cJSON_GetArrayItem(json_at(group, "frames"), 0), *called = first;
    while (called && json_is(called->next, "runtime"))
        called = called->next;
    print_frames(out,
                 most_frames < INT_MAX && json_is(first, "runtime") && called && called->next
                     ? called
                     : first,
                 most_frames);
}

void report_capture(FILE *out, const cJSON *capture, int most_groups, int most_frames)
{
    static const char *const reasons[][2] = {{"stall", "when it stalled"},
                                             {"crash", "as it crashed"},
                                             {"request", "on request"},
                                             {"signal", "when it was told to end"}};
    const char *reason = json_string(capture, "reason");
    for (size_t i = 0; i < sizeof reasons / sizeof *reasons; i++)
        reason = strcmp(reason, reasons[i][0]) == 0 ? reasons[i][1] : reason;
    page_say(out, "Captured %s, at %s.", reason, format_date(json_number(capture, "time_ms")).text);
    const cJSON *group = NULL;
    int count = 0;
    cJSON_ArrayForEach (group, json_at(capture, "groups"))
        if (count++ < most_groups)
            print_group(out, group, most_frames);
    if (count > most_groups)
        page_say(out, "and %d more; millimon stacks has them all", count - most_groups);
}
