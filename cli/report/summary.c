#include "cli/report/summary.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "cli/client/job.h"
#include "cli/terminal/complain.h"
#include "cli/terminal/text.h"
#include "common/clock.h"
#include "common/decimal.h"

enum { ADDRESS_MS = 500, APPEAR_MS = 100, REPORT_MS = 1500, RETRY_MS = 2, NAME_COLUMNS = 40 };
enum { SENTENCE_COLUMNS = 300 };

/* Opens `api` and finds the job. The frames travel on another socket, so a request can overtake
 * them. */
static int find(struct summary *summary, struct api *api, int64_t patience_ms)
{
    int64_t start_ms = clock_now_ms();
    int error = api_open_socket(api, summary->socket);
    while (!error) {
        api->timeout_ms = start_ms + patience_ms - clock_now_ms();
        if (summary->job.text[0])
            break;
        error = job_find_own(api, &summary->own, &summary->job);
        if (error == -ENOENT && clock_now_ms() <= start_ms + APPEAR_MS) {
            clock_pause_ms(RETRY_MS);
            error = 0;
        }
    }
    return error;
}

int summary_address(struct summary *summary, char address[DASHBOARD_ADDRESS_BYTES])
{
    struct api api;
    address[0] = '\0';
    int error = find(summary, &api, ADDRESS_MS);
    if (!error || error == -ENOENT || error == -EINVAL)
        error = dashboard_address(&api, summary->job.text[0] ? summary->job.text : NULL, address);
    api_close(&api);
    return error;
}

static void print_resources(struct bytes *out, const cJSON *report)
{
    double cpu_s = json_number(report, "cpu_s");
    double wall_s = json_number(report, "wall_s");
    double processes = 0;
    const cJSON *process = NULL;
    cJSON_ArrayForEach (process, json_at(report, "processes"))
        processes += fmax(1, json_number(process, "folded"));
    append_format(out, "millimon: cpu %s", format_seconds(cpu_s).text);
    if (cpu_s > 0 && wall_s > 0)
        append_format(out, " (%.2f cores)", cpu_s / wall_s);
    if (json_at(report, "peak.rss_kb"))
        append_format(out, ", peak rss %s", format_kb(json_number(report, "peak.rss_kb")).text);
    if (json_at(report, "cgroup.limit_kb"))
        append_format(out, ", memory limit %s",
                      format_kb(json_number(report, "cgroup.limit_kb")).text);
    if (json_at(report, "io.rchar_bytes"))
        append_format(out, ", read %s, wrote %s",
                      format_bytes(json_number(report, "io.rchar_bytes")).text,
                      format_bytes(json_number(report, "io.wchar_bytes")).text);
    if (processes > 1)
        append_format(out, ", %s processes seen", format_count(processes).text);
    append_text(out, "\n");
}

static void print_warnings(struct bytes *out, const cJSON *report)
{
    if (json_at(report, "mpi.share"))
        append_format(out, "millimon: in MPI for %s, %s of the ranks' time in regions\n",
                      format_seconds(json_number(report, "mpi.time_s")).text,
                      format_percent(json_number(report, "mpi.share"), 1).text);
    if (json_is(report, "imbalance.uneven"))
        append_format(out,
                      "millimon: slowest of %s ranks on this node: rank %s, %.2f times the mean\n",
                      json_digits(report, "imbalance.ranks").text,
                      json_digits(report, "imbalance.slowest.rank").text,
                      json_number(report, "imbalance.ratio"));
    const cJSON *loss = NULL;
    cJSON_ArrayForEach (loss, json_at(report, "losses"))
        append_format(out, "millimon: %s\n",
                      text_safe(job_explain_loss(report, loss), SENTENCE_COLUMNS).text);
}

/* And why it ended, where no finding says that. */
static void print_findings(struct bytes *out, const cJSON *report)
{
    const char *ending = json_string(report, "verdicts.ending.summary");
    const cJSON *finding = NULL;
    cJSON_ArrayForEach (finding, json_at(report, "findings")) {
        const char *summary = json_string(finding, "summary");
        ending = ending[0] && strncmp(summary, ending, strlen(ending) - 1) == 0 ? "" : ending;
        append_format(out, "millimon: %s\nmillimon:   %s\n", text_safe(summary, INT_MAX).text,
                      text_safe(json_string(finding, "advice"), SENTENCE_COLUMNS).text);
    }
    if (ending[0])
        append_format(out, "millimon: %s\n", text_safe(ending, SENTENCE_COLUMNS).text);
    if (json_at(report, "verdicts.cut_short"))
        append_format(out, "millimon: %s\n",
                      text_safe(json_string(report, "verdicts.cut_short"), INT_MAX).text);
}

static void print_first_killed(struct bytes *out, const cJSON *report)
{
    const cJSON *first = json_at(report, "verdicts.first_failure");
    if (json_count(report, "processes") > 1 && json_number(report, "job.exit_code") != 0 &&
        job_is(first, "killed") && json_count(report, "findings") == 0)
        append_format(out, "millimon: %s was %s\n",
                      text_safe(job_process_label(first).text, NAME_COLUMNS).text,
                      text_safe(job_outcome(first).text, NAME_COLUMNS).text);
}

/* In one write, so that jobs that share a terminal do not mix their lines. */
static void print_report(const struct summary *summary, const cJSON *report)
{
    struct bytes lines = {0}, *out = &lines;
    const cJSON *job = json_at(report, "job");
    text_use_locale();
    append_format(out, "millimon: job %s (%s): %s after %s\n", json_digits(job, "id").text,
                  text_safe(json_string(job, "name"), NAME_COLUMNS).text,
                  job_is(job, "running") ? "still running"
                                         : text_safe(job_outcome(job).text, NAME_COLUMNS).text,
                  format_seconds(json_number(report, "wall_s")).text);
    print_findings(out, report);
    print_first_killed(out, report);
    print_resources(out, report);
    print_warnings(out, report);
    append_text(out, "millimon: for more: ");
    if (summary->is_spare)
        append_format(out, "MILLIMON_SOCKET=%s ",
                      text_safe(summary->socket, PATHS_SOCKET_BYTES).text);
    append_format(out, "millimon report %s\n", json_digits(job, "id").text);
    fwrite(lines.data, 1, lines.size, stderr);
    bytes_free(out);
}

void summary_print(struct summary *summary)
{
    struct api api;
    cJSON *document = NULL;
    int error = find(summary, &api, REPORT_MS);
    if (!error && summary->awaits_ranks)
        job_await_end(&api, summary->job.text);
    if (!error)
        error = job_fetch_report(&api, summary->job.text, &document);
    api_close(&api);
    if (error)
        complain("no report: %s", api.error);
    else
        print_report(summary, json_at(document, "report"));
    cJSON_Delete(document);
}
