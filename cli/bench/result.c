#include "cli/bench/result.h"
#include "common/clock.h"

#include <math.h>
#include <time.h>
#include <unistd.h>

static void add_text(cJSON *object, const char *key, const char *text)
{
    if (text)
        cJSON_AddStringToObject(object, key, text);
    else
        cJSON_AddNullToObject(object, key);
}

static void add_number(cJSON *object, const char *key, double number)
{
    if (isfinite(number))
        cJSON_AddNumberToObject(object, key, number);
    else
        cJSON_AddNullToObject(object, key);
}

static cJSON *append(cJSON *array, cJSON *item)
{
    cJSON_AddItemToArray(array, item);
    return item;
}

cJSON *result_begin(const struct bench *bench, const char *label)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    int64_t now_ms = clock_read_ns(CLOCK_REALTIME) / NS_PER_MS;
    cJSON *result = cJSON_CreateObject();
    add_text(result, "suite", bench->suite->name);
    add_text(result, "host", host);
    add_number(result, "start_ms", (double)now_ms);
    add_text(result, "label", label);
    add_number(result, "confidence", VERDICT_CONFIDENCE);
    add_number(result, "fail_above_percent", bench->gate.percent);
    cJSON *judged = cJSON_AddArrayToObject(result, "fail_on");
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        if (bench->gate.judges[metric])
            append(judged, cJSON_CreateString(metric_names[metric].key));
    cJSON_AddArrayToObject(result, "instances");
    return result;
}

static void add_estimate(cJSON *variant, const char *key, const struct estimate *estimate)
{
    if (isnan(estimate->center.median)) {
        cJSON_AddNullToObject(variant, key);
        return;
    }
    cJSON *object = cJSON_AddObjectToObject(variant, key);
    add_number(object, "median", estimate->center.median);
    add_number(object, "spread", estimate->center.spread);
    add_number(object, "min", estimate->center.min);
    add_number(object, "max", estimate->center.max);
    add_number(object, "ratio", estimate->ratio.estimate);
    add_number(object, "ratio_low", estimate->ratio.low);
    add_number(object, "ratio_high", estimate->ratio.high);
}

void result_add(cJSON *result, const struct bench *bench, const struct instance *instance,
                const struct outcome *outcome)
{
    static const char *const states[] = {"measured", "compiled", "failed"};
    bool failed = outcome->state == OUTCOME_FAILED;
    cJSON *object = append(cJSON_GetObjectItem(result, "instances"), cJSON_CreateObject());
    add_text(object, "name", instance->name);
    add_text(object, "kernel", instance->kernel);
    add_text(object, "state", states[outcome->state]);
    add_text(object, "failed_step", failed ? step_names[outcome->step] : NULL);
    add_text(object, "failed_variant", failed && outcome->variant ? outcome->variant->name : NULL);
    add_text(object, "error", failed ? outcome->failure.cause : NULL);
    add_text(object, "output", failed ? outcome->failure.output : NULL);
    cJSON *variants = cJSON_AddArrayToObject(object, "variants");
    for (int i = 0; outcome->state == OUTCOME_MEASURED && i < instance->variant_count; i++) {
        cJSON *variant = append(variants, cJSON_CreateObject());
        add_text(variant, "name", instance->variants[i].name);
        add_number(variant, "runs", bench->suite->runs);
        cJSON_AddBoolToObject(variant, "regressed", outcome->verdicts[i].regressed);
        for (int metric = 0; metric < METRIC_COUNT; metric++)
            add_estimate(variant, metric_names[metric].key, &outcome->verdicts[i].metrics[metric]);
    }
}
