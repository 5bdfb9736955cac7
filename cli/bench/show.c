#include "cli/bench/show.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "cli/terminal/complain.h"
#include "cli/terminal/format.h"
#include "cli/terminal/page.h"
#include "cli/terminal/text.h"
#include "common/utf8.h"

enum { NAME_COLUMNS = 60, PAGE_COLUMNS = 120, PIECE_BYTES = 160 };

static const char *const titles[METRIC_COUNT] = {"wall time", "CPU time", "peak memory"};

static struct figure format_metric(enum metric metric, double value)
{
    return metric == METRIC_MEMORY ? format_kb(value) : format_seconds(value);
}

static struct figure format_ratio(double ratio)
{
    if (isnan(ratio))
        return format_figure("-");
    return format_figure(ratio >= 0.1 && ratio < 100 ? "%.3f" : "%.3g", ratio);
}

static struct figure format_interval(const double *figures)
{
    if (isnan(figures[FIGURE_RATIO_LOW]))
        return format_figure("-");
    return format_figure("%s to %s", format_ratio(figures[FIGURE_RATIO_LOW]).text,
                         format_ratio(figures[FIGURE_RATIO_HIGH]).text);
}

/* Only for the metrics that the intervals' joint confidence covers. */
static const char *describe(const struct gate *gate, enum metric metric,
                            const struct verdict *verdict)
{
    const double *figures = verdict->figures[metric];
    if (!gate->judges[metric] || isnan(figures[FIGURE_RATIO_LOW]))
        return NULL;
    if (verdict->regressed_in[metric])
        return "REGRESSED";
    if (figures[FIGURE_RATIO_LOW] > 1)
        return metric == METRIC_MEMORY ? "larger" : "slower";
    if (figures[FIGURE_RATIO_HIGH] < 1)
        return metric == METRIC_MEMORY ? "smaller" : "faster";
    return "no clear change";
}

static void show_table(const struct bench *bench, const struct instance *instance,
                       const struct outcome *outcome)
{
    struct table table = {
        .titles = {"<METRIC", "<VARIANT", "MEDIAN", "SPREAD", "RATIO", "95% INTERVAL", "<VERDICT"}};
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        for (int i = 0; i < instance->variant_count; i++) {
            const double *figures = outcome->verdicts[i].figures[metric];
            if (isnan(figures[FIGURE_MEDIAN]))
                continue;
            TABLE_ADD(&table, titles[metric], instance->variants[i].name,
                      format_metric(metric, figures[FIGURE_MEDIAN]).text,
                      format_metric(metric, figures[FIGURE_SPREAD]).text,
                      format_ratio(figures[FIGURE_RATIO]).text, format_interval(figures).text,
                      describe(&bench->gate, metric, &outcome->verdicts[i]));
        }
    }
    table_finish(&table, stdout, 2, PAGE_COLUMNS);
}

void show_outcome(const struct bench *bench, const struct instance *instance,
                  const struct outcome *outcome)
{
    int runs = bench->suite->runs;
    printf("%s%s: ", instance == bench->suite->instances ? "" : "\n",
           text_safe(instance->name, NAME_COLUMNS).text);
    if (outcome->state == INSTANCE_FAILED) {
        printf("%s failed\n", instance_step_names[outcome->step]);
    } else if (outcome->state == INSTANCE_COMPILED) {
        puts("compiled");
    } else {
        if (instance->kernel)
            printf("kernel %s, ", text_safe(instance->kernel, NAME_COLUMNS).text);
        printf("%d run%s%s\n", runs, runs == 1 ? "" : "s",
               instance->variant_count > 1 ? " of each" : "");
        show_table(bench, instance, outcome);
    }
    fflush(stdout);
}

/* In pieces that fit even if every byte has to be spelled out. */
static void show_line(const char *line, size_t length)
{
    fputs("  | ", stderr);
    while (length > 0) {
        char piece[PIECE_BYTES + 4] = "";
        size_t size = 0;
        while (size < length && size < PIECE_BYTES) {
            size_t step = utf8_decode(line + size, SIZE_MAX, &(uint32_t){0});
            size += step ? step : 1;
        }
        for (size_t i = 0; i < size; i++)
            piece[i] = (char)(line[i] == '\t' ? ' ' : line[i]);
        fputs(text_safe(piece, INT_MAX).text, stderr);
        line += size;
        length -= size;
    }
    fputc('\n', stderr);
}

static void show_failure(const struct instance *instance, const struct outcome *outcome)
{
    const struct failed_step *failure = &outcome->failure;
    complain("%.100s: %s failed%s%.100s%s: %s", instance->name, instance_step_names[outcome->step],
             outcome->variant ? " for \"" : "", outcome->variant ? outcome->variant->name : "",
             outcome->variant ? "\"" : "", failure->cause);
    if (failure->output_is_cut)
        show_line("...", 3);
    for (const char *line = failure->output; *line;) {
        size_t length = strcspn(line, "\r\n");
        show_line(line, length);
        line += length;
        line += strncmp(line, "\r\n", 2) == 0 ? 2 : *line != '\0';
    }
}

static void show_judgement(const struct gate *gate, const struct instance *instance, int variant,
                           enum metric metric, const struct verdict *verdict)
{
    const double *figures = verdict->figures[metric];
    const char *name = instance->variants[variant].name;
    if (verdict->regressed_in[metric])
        complain("%.100s: \"%.100s\" regressed by more than %g%%: its %s is %s times that of "
                 "\"%.100s\" (%s)",
                 instance->name, name, gate->percent, titles[metric],
                 format_ratio(figures[FIGURE_RATIO]).text, instance->variants[0].name,
                 format_interval(figures).text);
    else if (gate->judges[metric] && !isnan(gate->percent) && isnan(figures[FIGURE_RATIO_LOW]))
        complain("warning: %.100s: the %s of \"%.100s\" was not measured, so it is not judged",
                 instance->name, titles[metric], name);
}

bool show_problems(const struct bench *bench, const struct instance *instance,
                   const struct outcome *outcome)
{
    bool any = outcome->state == INSTANCE_FAILED;
    if (any)
        show_failure(instance, outcome);
    for (int i = 1; outcome->state == INSTANCE_MEASURED && i < instance->variant_count; i++) {
        for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
            show_judgement(&bench->gate, instance, i, metric, &outcome->verdicts[i]);
        any = any || outcome->verdicts[i].regressed;
    }
    return any;
}
