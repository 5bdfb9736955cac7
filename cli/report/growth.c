#include "cli/report/growth.h"

#include <math.h>
#include <string.h>

struct growth growth_by_event(const cJSON *process)
{
    struct growth growth = {.slope = json_number(process, "leak.rss_kb.per_event"),
                            .standard_error = json_number(process, "leak.rss_kb.stderr"),
                            .points = json_number(process, "leak.rss_kb.points"),
                            .rise_kb = json_number(process, "growth.rise_kb"),
                            .jump_kb = json_number(process, "growth.jump.rss_kb"),
                            .jump_share = json_number(process, "growth.jump_share")};
    for (enum growth_verdict verdict = 0; verdict < GROWTH_VERDICTS; verdict++)
        if (strcmp(json_string(process, "growth.verdict"), growth_names[verdict]) == 0)
            growth.verdict = verdict;
    return growth;
}

/* Times are seconds since the first sample. An rss of 0 is a job with no process left. */
static struct growth fit_from(const cJSON *usage, double from_s)
{
    struct growth growth = {0};
    double mean_s = 0, mean_kb = 0, sum_ss = 0, sum_sk = 0, sum_kk = 0, before_kb = 0;
    const cJSON *time = cJSON_GetArrayItem(json_at(usage, "time_ms"), 0);
    const cJSON *rss = cJSON_GetArrayItem(json_at(usage, "rss_kb"), 0);
    for (double start_ms = json_value(time); time && rss; time = time->next, rss = rss->next) {
        double at_s = (json_value(time) - start_ms) / 1000;
        double kb = json_value(rss);
        if (!(at_s >= from_s && kb > 0))
            continue;
        if (growth.points++ == 0)
            growth.first = at_s;
        else
            growth_note_rise(&growth, kb - before_kb, (growth.last + at_s) / 2);
        growth.last = at_s;
        before_kb = kb;
        double off_s = at_s - mean_s;
        double off_kb = kb - mean_kb;
        mean_s += off_s / growth.points;
        mean_kb += off_kb / growth.points;
        sum_ss += off_s * (at_s - mean_s);
        sum_sk += off_s * (kb - mean_kb);
        sum_kk += off_kb * (kb - mean_kb);
    }
    growth.slope = sum_sk / sum_ss;
    growth.standard_error =
        sqrt(fmax(0, sum_kk - growth.slope * sum_sk) / (growth.points - 2) / sum_ss);
    return growth;
}

struct growth growth_by_time(const cJSON *usage)
{
    struct growth growth = fit_from(usage, fit_from(usage, 0).last / 5);
    if (growth.last < GROWTH_LEAST_S)
        return growth;
    growth_judge(&growth);
    struct growth later = fit_from(usage, (growth.first + growth.last) / 2);
    if (growth.verdict >= GROWTH_UNEVEN &&
        later.slope + 2 * later.standard_error < growth.slope / 10)
        growth.verdict = GROWTH_STOPPED;
    return growth;
}
