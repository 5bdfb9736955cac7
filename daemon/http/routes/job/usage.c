/* /usage */
#include "common/decimal.h"
#include "daemon/http/routes/fields.h"
#include "daemon/model/jobs/nodes.h"

/* Columns beside those of enum usage_field. */
enum { COLUMN_TIME = USAGE_FIELDS, COLUMN_CPU };

static int64_t value_of(const struct usage_sample *sample, unsigned column)
{
    if (column == COLUMN_TIME)
        return sample->time_ms;
    return column == COLUMN_CPU ? usage_cpu_ns(sample->value) : sample->value[column];
}

static cJSON *column_json(const struct usage *usage, unsigned column)
{
    struct bytes list = {0};
    for (struct usage_walk walk = usage_walk(usage); usage_next(&walk);) {
        int64_t value = value_of(&walk.sample, column);
        json_list_next(&list);
        if (value < 0)
            append_text(&list, "null");
        else if (column == COLUMN_CPU || usage_is_time(column))
            append_seconds(&list, value);
        else
            append_signed(&list, value);
    }
    return json_list_finish(&list);
}

static void describe(struct bytes *list, const struct usage_metric *metric)
{
    static const char *const units[] = {
        [UNIT_COUNT] = "count", [UNIT_BYTES] = "bytes",     [UNIT_KB] = "kb",
        [UNIT_NS] = "s",        [UNIT_PERCENT] = "percent", [UNIT_W] = "w"};
    cJSON *object = json_object();
    json_set(object, "key", json_text(metric->key));
    json_set(object, "title", json_text(metric->title));
    json_set(object, "unit", json_text(units[metric->unit]));
    json_set(object, "kind", json_text(metric->kind == METRIC_TOTAL ? "total" : "level"));
    json_list_push(list, object);
}

static cJSON *named_json(const struct job *node, const char *name, uint32_t pid)
{
    cJSON *object = json_object();
    json_set(object, "name", json_text(name));
    json_set(object, "pid", json_unsigned(pid));
    set_host(object, node);
    return object;
}

static void list_annotations(const struct question *question, const struct job *node,
                             struct bytes *phases, struct bytes *marks)
{
    const struct annotations *annotations = &node->annotations;
    for (size_t i = 0; i < annotations_count(annotations); i++) {
        const struct annotation *annotation = annotations_get(annotations, i);
        if (question->process && annotation->pid != question->process->pid)
            continue;
        cJSON *object = named_json(node, annotation->name, annotation->pid);
        json_set(object, annotation->is_phase ? "start_ms" : "time_ms",
                 json_signed(annotation->start_ms));
        if (annotation->is_phase)
            json_set(object, "end_ms", json_measured(annotation->end_ms));
        json_list_push(annotation->is_phase ? phases : marks, object);
    }
}

static void list_open_phases(const struct question *question, const struct job *node,
                             struct bytes *list)
{
    for (size_t i = 0; i < node->process_count; i++) {
        const struct process *process = node->processes[i];
        const struct phases *phases = &process->phases;
        if (!phases->open || !question_covers(question, process))
            continue;
        bool running = process->life.state == STATE_RUNNING;
        cJSON *object = named_json(node, phases_open_name(phases), process->pid);
        json_set(object, "start_ms", json_signed(phases->start.time_ns / NS_PER_MS));
        json_set(object, "end_ms", running ? json_null() : json_signed(process->life.end_ms));
        json_list_push(list, object);
    }
}

int answer_usage(const struct question *question, struct reply *reply)
{
    /* Nodes sample at different moments, so their samples do not add up. */
    const struct job *job = question->process ? question->process->job : question->job;
    const struct usage *usage =
        question->process ? &question->process->usage : &nodes_largest(job)->usage;
    cJSON *object = json_object();
    set_host(object, nodes_largest(job));
    json_set(object, "time_ms", column_json(usage, COLUMN_TIME));
    json_set(object, "cpu_s", column_json(usage, COLUMN_CPU));
    struct bytes columns = {0};
    describe(&columns, &(struct usage_metric){"cpu_s", "CPU time", UNIT_NS, METRIC_TOTAL});
    for (unsigned field = 0; field < USAGE_FIELDS; field++) {
        json_set(object, usage_metrics[field].key, column_json(usage, field));
        describe(&columns, &usage_metrics[field]);
    }
    json_set(object, "columns", json_list_finish(&columns));

    struct bytes phases = {0}, marks = {0};
    for (size_t i = 0; i == 0 || i < job->node_count; i++) {
        const struct job *node = job->node_count ? job->nodes[i] : job;
        list_annotations(question, node, &phases, &marks);
        list_open_phases(question, node, &phases);
    }
    json_set(object, "phases", json_list_finish(&phases));
    json_set(object, "marks", json_list_finish(&marks));
    return reply_json(reply, object);
}
