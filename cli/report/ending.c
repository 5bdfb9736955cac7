/* How did it end? */
#include <signal.h>

#include "cli/job.h"
#include "cli/page.h"
#include "cli/ranking.h"
#include "cli/report/report.h"

static void print_verdict(FILE *out, const cJSON *report)
{
    const cJSON *job = json_at(report, "job");
    struct figure wall = format_seconds(json_number(report, "wall_s"));
    if (job_is(job, "running"))
        page_say(out, "It has not: it has been running for %s.", wall.text);
    else if (job_is(job, "vanished"))
        page_say(out,
                 "It vanished after %s: it is gone, and the cause is unknown (a kill, a crash or "
                 "_exit). Under millimon run the cause is recorded.",
                 wall.text);
    else if (job_is(job, "killed"))
        page_say(out, "It was %s after %s.", job_outcome(job).text, wall.text);
    else if (json_at(job, "exit_code"))
        page_say(out, "It %s after %s, with exit code %s.",
                 json_number(job, "exit_code") == 0 ? "finished" : "failed", wall.text,
                 json_digits(job, "exit_code").text);
    else
        page_say(out, "It finished after %s; its exit code is not known.", wall.text);

    if (json_number(job, "signal") == SIGKILL)
        page_say(out, "SIGKILL comes from a person, a batch system's limit, or the kernel when "
                      "memory runs out: compare the peak below with the job's limit.");
}

/* A vanished process is not listed: only its parent learns how a process ends. */
static void print_failures(FILE *out, const cJSON *processes)
{
    struct ranking failed = {.limit = REPORT_PARAGRAPHS};
    const cJSON *process = NULL;
    cJSON_ArrayForEach (process, processes)
        if (job_is(process, "killed") || json_number(process, "exit_code") > 0)
            ranking_offer(&failed, process, job_is(process, "killed"));
    if (failed.count == 0)
        return;
    page_say(out, "Processes that were killed or gave an exit code other than 0:");
    for (int i = 0; i < failed.count; i++)
        page_paragraph(out, "    ", "%s: %s", job_process_label(failed.best[i].item).text,
                       job_outcome(failed.best[i].item).text);
    if (failed.offered > failed.count)
        page_paragraph(out, "    ", "and %s more",
                       format_count(failed.offered - failed.count).text);
}

void report_ending(FILE *out, const cJSON *document)
{
    print_verdict(out, json_at(document, "report"));
    if (json_count(document, "report.processes") > 1)
        print_failures(out, json_at(document, "report.processes"));
}
