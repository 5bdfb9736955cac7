/* /report?format=perfmonmt: the JSON of Athena's PerfMonMT, in milliseconds and kB.
 * Its readers expect numbers, so what was not measured is 0 here and not null. */
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/decimal.h"
#include "daemon/http/routes/fields.h"
#include "daemon/model/jobs/queries/region_table.h"

/* PerfMonMT too lists checkpoints, and not every event. */
enum { MOST_CHECKPOINTS = 10000 };

#define MAIN_STEP "Execute"
#define UNKNOWN "unknown"

static const struct memory_keys {
    const char *level, *change, *peak;
} memory_keys[MEMORY_FIELDS] = {
    {"vmem", "dVmem", "vmemPeak"},
    {"rss", "dRss", "rssPeak"},
    {"pss", "dPss", "pssPeak"},
    {"swap", "dSwap", "swapPeak"},
};

/* The layout has room for one run of events. While a job has only one, it is described whole. */
struct scope {
    struct job *job;
    struct process *lead; /* whose events and phases */
    bool whole_job;       /* the rest is the job's, else the lead's too */
    int64_t now_ms;
};

static struct scope scope_of(const struct question *question)
{
    struct scope scope = {question->job, question->process, !question->process, question->now_ms};
    for (size_t i = 0; scope.whole_job && i < scope.job->process_count; i++) {
        struct process *process = scope.job->processes[i];
        bool settled = scope.lead && process_has_events(scope.lead);
        if (settled)
            scope.whole_job = !process_has_events(process);
        else if (!scope.lead || process_has_events(process) ||
                 (process->phases.count > 0 && scope.lead->phases.count == 0))
            scope.lead = process;
    }
    return scope;
}

/* Of kept reports, the samples stay with their node. */
static const struct usage *usage_of(const struct scope *scope)
{
    return scope->whole_job ? &scope->lead->job->usage : &scope->lead->usage;
}

static cJSON *milliseconds_json(double ns)
{
    return json_real(ns / NS_PER_MS);
}

/* Toward zero; but 63.999999999999 from an exact 64 is the arithmetic's doing. */
static cJSON *truncated_json(double value)
{
    return json_real(isfinite(value) ? trunc(value * (1 + 1e-12)) + 0.0 : 0);
}

static cJSON *step_json(const struct phase *phase)
{
    double cpu_ns = phase->cpu_measured ? (double)phase->cpu_ns : 0;
    cJSON *step = json_object();
    json_set(step, "dCPU", milliseconds_json(cpu_ns));
    json_set(step, "dWall", milliseconds_json((double)phase->wall_ns));
    json_set(step, "cpuUtil",
             json_real(phase->cpu_measured ? cpu_ns / (double)phase->wall_ns : NAN));
    for (unsigned i = 0; i < MEMORY_FIELDS; i++)
        json_set(step, memory_keys[i].change,
                 json_signed(phase->memory_measured[i] ? phase->memory_kb[i] : 0));
    return step;
}

/* Stands in for phases: from nothing to the last memory that was seen. */
static struct phase whole_life(const struct scope *scope)
{
    const struct life *life = scope->whole_job ? &scope->job->info.life : &scope->lead->life;
    const struct usage *usage = usage_of(scope);
    struct phase phase = {
        .name = MAIN_STEP,
        .wall_ns = /* which the printer divides by */
        clamp_i64(job_until(scope->job, life, scope->now_ms) - life->start_ms, 1,
                  INT64_MAX / NS_PER_MS) *
        NS_PER_MS,
        .cpu_ns = scope->whole_job ? job_cpu_ns(scope->job) : process_cpu_ns(scope->lead),
    };
    phase.cpu_measured = phase.cpu_ns >= 0;
    for (struct usage_walk walk = usage_walk(usage); usage_next(&walk);) {
        const int64_t *value = walk.sample.value;
        for (unsigned i = 0; i < MEMORY_FIELDS && value[USAGE_PROCESSES] != 0; i++) {
            if (value[USAGE_VMEM_KB + i] < 0)
                continue;
            phase.memory_kb[i] = value[USAGE_VMEM_KB + i];
            phase.memory_measured[i] = true;
        }
    }
    return phase;
}

/* Of the lead's phases, the one that has most of the time from its first event to its last. NULL if
 * none has any. */
static const char *phase_of_events(const struct scope *scope, const struct event_figures *figures)
{
    const struct annotations *notes = &scope->lead->job->annotations;
    const struct phases *phases = &scope->lead->phases;
    if (figures->count == 0)
        return NULL;
    double last_ms = (double)scope->lead->last_event_ms;
    double first_ms = last_ms - fmax(1000 * (double)(figures->count - 1) / figures->per_second, 0);
    const char *name = phases->open ? phases_open_name(phases) : NULL;
    double most_ms =
        name ? last_ms - fmax(first_ms, floor((double)phases->start.time_ns / NS_PER_MS)) : -1;
    for (size_t i = 0; i < annotations_count(notes); i++) {
        const struct annotation *note = annotations_get(notes, i);
        double shared_ms =
            fmin(last_ms, (double)note->end_ms) - fmax(first_ms, (double)note->start_ms);
        if (note->is_phase && note->pid == scope->lead->pid && shared_ms >= most_ms) {
            most_ms = shared_ms;
            name = note->name;
        }
    }
    return most_ms >= 0 ? name : NULL;
}

/* Athena's printer asks for each of its own steps, and formats their figures as numbers. */
static void complete_steps(cJSON *steps, const struct scope *scope,
                           const struct event_figures *figures)
{
    static const char *const needed[] = {"Configure", "Initialize", "Finalize"};
    for (size_t i = 0; i < sizeof needed / sizeof *needed; i++)
        if (!cJSON_GetObjectItemCaseSensitive(steps, needed[i]))
            cJSON_ReplaceItemInObject(json_set(steps, needed[i], step_json(&(struct phase){0})),
                                      "cpuUtil", json_real(0));
    if (cJSON_GetObjectItemCaseSensitive(steps, MAIN_STEP))
        return;
    const cJSON *step = cJSON_GetObjectItemCaseSensitive(steps, phase_of_events(scope, figures));
    struct phase whole = whole_life(scope);
    json_set(steps, MAIN_STEP, step ? cJSON_Duplicate(step, true) : step_json(&whole));
}

static void set_steps(cJSON *summary, const struct scope *scope,
                      const struct event_figures *figures)
{
    const struct phases *phases = &scope->lead->phases;
    struct reading now = process_reading(scope->lead, scope->now_ms);
    cJSON *steps = json_set(summary, "snapshotLevel", json_object());
    double cpu_ns = 0, wall_ns = 0;
    for (size_t i = 0; i == 0 || i < phases->count; i++) {
        struct phase phase = phases->count ? phases_get(phases, i, &now) : whole_life(scope);
        json_set_copy(steps, phase.name, step_json(&phase));
        if (phase.cpu_measured) {
            cpu_ns += (double)phase.cpu_ns;
            wall_ns += (double)phase.wall_ns;
        }
    }
    complete_steps(steps, scope, figures);
    json_set(json_set(summary, "misc", json_object()), "cpuUtilEff",
             truncated_json(100 * cpu_ns / wall_ns));
}

static cJSON *peaks_json(const struct scope *scope, const struct event_figures *figures)
{
    const struct usage *usage = usage_of(scope);
    cJSON *peaks = json_object();
    for (unsigned i = 0; i < MEMORY_FIELDS; i++) {
        int64_t peak_kb = figures->present & BIT(EVENT_VMEM_KB + i)
                              ? figures->peak[EVENT_VMEM_KB + i]
                              : usage->peak[USAGE_VMEM_KB + i];
        json_set(peaks, memory_keys[i].peak, json_signed(max_i64(peak_kb, 0)));
    }
    return peaks;
}

static cJSON *leaks_json(const struct fit fits[EVENT_FIELDS])
{
    cJSON *leaks = json_object();
    json_set(leaks, "vmemLeak", truncated_json(fits[EVENT_VMEM_KB].slope));
    json_set(leaks, "pssLeak", truncated_json(fits[EVENT_PSS_KB].slope));
    json_set(leaks, "nPoints", truncated_json(fits[EVENT_VMEM_KB].points));
    return leaks;
}

static cJSON *cpu_model_json(void)
{
    char text[4096] = "", model[128] = UNKNOWN;
    FILE *in = fopen("/proc/cpuinfo", "re");
    if (in) {
        text[fread(text, 1, sizeof text - 1, in)] = '\0';
        fclose(in);
    }
    const char *line = strstr(text, "model name");
    if (line)
        sscanf(line, "model name : %127[ -~]", model);
    return json_text(model);
}

/* A daemon's jobs run on its own machine. Their libraries are not known to it. */
static void set_surroundings(cJSON *summary)
{
    cJSON *system = json_set(summary, "sysInfo", json_object());
    json_set(system, "cpuModel", cpu_model_json());
    json_set(system, "coreNum", json_signed(sysconf(_SC_NPROCESSORS_ONLN)));
    json_set(system, "totMem", json_signed(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 1024));
    cJSON *environment = json_set(summary, "envInfo", json_object());
    json_set(environment, "mallocLib", json_text(UNKNOWN));
    json_set(environment, "mathLib", json_text(UNKNOWN));
}

struct checkpoints {
    cJSON *object;
    int64_t last[EVENT_FIRST_STAT]; /* a field that was not measured repeats the one before */
};

static void add_checkpoint(void *context, const struct event *event)
{
    struct checkpoints *checkpoints = context;
    int64_t *last = checkpoints->last;
    for (unsigned field = 0; field < EVENT_FIRST_STAT; field++)
        if (event_has(event, field))
            last[field] = event->value[field];
    char number[DECIMAL_MAX_BYTES];
    *decimal_unsigned(number, event->number) = '\0';
    cJSON *object = json_set_copy(checkpoints->object, number, json_object());
    json_set(object, "cpuTime", milliseconds_json((double)last[EVENT_CPU_NS]));
    json_set(object, "wallTime", milliseconds_json((double)last[EVENT_WALL_NS]));
    for (unsigned i = 0; i < MEMORY_FIELDS; i++)
        json_set(object, memory_keys[i].level, json_signed(last[EVENT_VMEM_KB + i]));
}

static cJSON *component_json(const struct region_totals *totals)
{
    cJSON *component = json_object();
    json_set(component, "count", json_unsigned(totals->count));
    json_set(component, "cpuTime", milliseconds_json((double)totals->cpu_ns));
    json_set(component, "wallTime", milliseconds_json((double)totals->total_ns));
    bool is_known = region_owns_change(totals->vmem_kb, totals->unexplained_vmem_kb);
    json_set(component, "vmem", json_signed(is_known ? totals->vmem_kb : 0));
    if (!is_known)
        json_set(component, "vmemUnknown", json_bool(true));
    json_set(component, "malloc", json_signed(0));
    return component;
}

/* Appends an object with a member for each region, if there is any. It stops past max_bytes. */
static void write_components(struct bytes *out, const struct scope *scope, size_t max_bytes)
{
    struct region_list table =
        region_table_build(scope->job, scope->whole_job ? NULL : scope->lead);
    for (size_t i = 0; i < table.count && out->size <= max_bytes; i++) {
        append_text(out, i == 0 ? "{" : ",");
        json_print(out, json_text(table.rows[i].region.name));
        append_text(out, ":");
        json_print(out, component_json(&table.rows[i].region.totals));
    }
    if (table.count > 0)
        append_text(out, "}");
    region_list_free(&table);
}

int answer_perfmonmt(const struct question *question, struct reply *reply)
{
    struct scope scope = scope_of(question);
    if (!scope.lead)
        return reply_error(reply, STATUS_NOT_FOUND, "the job has no process");
    struct events *events = &scope.lead->events;
    struct event_figures figures;
    int error = process_figures(scope.lead, question->query->leak_from, &figures);
    if (error < 0)
        return error;
    cJSON *document = json_object();
    cJSON *summary = json_set(document, "summary", json_object());
    set_steps(summary, &scope, &figures);
    json_set(summary, "nEvents", json_unsigned(figures.count));
    json_set(summary, "peaks", peaks_json(&scope, &figures));
    json_set(summary, "leakEstimates", leaks_json(figures.fit));
    set_surroundings(summary);
    if (events->settled > 0) {
        struct checkpoints checkpoints = {.object =
                                              json_set(document, "eventLevel", json_object())};
        struct event_range range = {0, UINT64_MAX, add_checkpoint, &checkpoints};
        error = events_outline(events, &range, MOST_CHECKPOINTS);
    }
    if (error >= 0)
        write_components(&reply->body, &scope, question->max_bytes);
    if (error < 0 || reply->body.size > question->max_bytes) {
        cJSON_Delete(document);
        return error < 0 ? error : -EMSGSIZE;
    }
    /* Regions are not kept by phase, so all go under one step. */
    static const char *const other_steps[] = {"Initialize", "FirstEvent", "Finalize", "Callback",
                                              "preLoadProxy"};
    cJSON *components = json_set(document, "componentLevel", json_object());
    json_set(components, MAIN_STEP, reply->body.size > 0 ? json_raw(&reply->body) : json_object());
    for (size_t i = 0; i < sizeof other_steps / sizeof *other_steps; i++)
        json_set(components, other_steps[i], json_object());
    return reply_json(reply, document);
}
