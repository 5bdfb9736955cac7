/* /memo */
#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "common/decimal.h"
#include "daemon/http/routes/fields.h"

/* With as many digits as tell it from its neighbours, since they are different inputs. */
static cJSON *exact_json(double value, bool is_float)
{
    if (!isfinite(value))
        return json_null();
    char text[64];
    for (int digits = is_float ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if ((is_float ? (double)strtof(text, NULL) : strtod(text, NULL)) == value)
            break;
    }
    return alloc_checked(cJSON_CreateRaw(text));
}

static cJSON *value_json(enum memo_type type, uint64_t bits)
{
    if (type == MEMO_INT || type == MEMO_INT64)
        return json_signed(type == MEMO_INT ? (int32_t)bits : (int64_t)bits);
    float narrow;
    double wide;
    memcpy(&narrow, &bits, sizeof narrow);
    memcpy(&wide, &bits, sizeof wide);
    return type == MEMO_FLOAT ? exact_json((double)narrow, true) : exact_json(wide, false);
}

static cJSON *values_json(const uint8_t *types, const uint64_t *values, size_t count)
{
    cJSON *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_push(array, value_json((enum memo_type)types[i], values[i]));
    return array;
}

static cJSON *key_json(const uint64_t *inputs, size_t count)
{
    char key[MEMO_MAX_VALUES * sizeof "#0123456789abcdef"] = "";
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += (size_t)snprintf(key + size, sizeof key - size, "%s%016" PRIx64, i ? "#" : "",
                                 inputs[i]);
    return json_text(key);
}

static cJSON *top_json(const struct memo *memo)
{
    const struct frame_memo *report = &memo->report;
    cJSON *array = json_array();
    for (size_t i = 0; i < report->top_count; i++) {
        const uint64_t *words = memo->rows + i * memo_row_words(report);
        struct memo_row row;
        memcpy(&row, words, sizeof row);
        const uint64_t *inputs = words + sizeof row / sizeof *words;
        const uint64_t *outputs = inputs + report->input_count;
        cJSON *object = json_push(array, json_object());
        json_set(object, "key", key_json(inputs, report->input_count));
        json_set(object, "inputs", values_json(report->input_types, inputs, report->input_count));
        json_set(object, "outputs",
                 values_json(report->output_types, outputs, report->output_count));
        json_set(object, "calls", json_unsigned(row.calls));
        json_set(object, "inconsistent_calls", json_unsigned(row.inconsistent_calls));
    }
    return array;
}

static cJSON *types_json(const uint8_t *types, size_t count)
{
    static const char *const names[MEMO_TYPES] = {"float", "double", "int", "int64"};
    cJSON *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_push(array, json_text(names[types[i]]));
    return array;
}

static cJSON *options_json(const struct frame_memo *report)
{
    static const char *const samplings[] = {"off", "fixed", "random"};
    cJSON *object = json_object();
    json_set(object, "sampling", json_text(samplings[report->sampling]));
    json_set(object, "one_in", json_unsigned(report->sampling_one_in));
    json_set(object, "period_calls", json_unsigned(report->period_calls));
    json_set(object, "cull_percent", json_real(100.0 * report->cull_ppb / MEMO_CULL_WHOLE));
    json_set(object, "approximation_bits", json_unsigned(report->approximation_bits));
    json_set(object, "max_distinct", json_unsigned(report->max_distinct));
    return object;
}

static void set_hits(cJSON *object, uint64_t hits, uint64_t sampled)
{
    json_set(object, "hits", json_unsigned(hits));
    json_set(object, "hit_rate", sampled ? json_real((double)hits / (double)sampled) : json_null());
}

static void set_counts(cJSON *object, const struct frame_memo *report)
{
    json_set(object, "calls", json_unsigned(report->calls));
    json_set(object, "sampled", json_unsigned(report->sampled));
    json_set(object, "distinct", json_unsigned(report->distinct));
    json_set(object, "untracked", json_unsigned(report->untracked));
    set_hits(object, report->hits, report->sampled);
    cJSON *caches = json_set(object, "caches", json_array());
    for (unsigned i = 0; i < MEMO_CACHES; i++) {
        cJSON *cache = json_push(caches, json_object());
        json_set(cache, "entries", json_unsigned(MEMO_CACHE_ENTRIES(i)));
        set_hits(cache, report->cache_hits[i], report->sampled);
    }
    cJSON *inconsistent = json_set(object, "inconsistent", json_object());
    json_set(inconsistent, "calls", json_unsigned(report->inconsistent_calls));
    json_set(inconsistent, "inputs", json_unsigned(report->inconsistent_inputs));
    json_set(inconsistent, "max_error", json_real(report->max_error));
    json_set(inconsistent, "max_relative_error", json_real(report->max_relative_error));
}

static cJSON *memo_json(const struct memo *memo)
{
    const struct frame_memo *report = &memo->report;
    cJSON *object = json_object();
    json_set(object, "name", json_text(memo->name));
    json_set(object, "signature", json_text(memo->signature));
    set_who(object, (struct who){memo->pid, memo->rank, NULL});
    json_set(object, "final", json_bool(report->flags & MEMO_FINAL));
    json_set(object, "input_types", types_json(report->input_types, report->input_count));
    json_set(object, "output_types", types_json(report->output_types, report->output_count));
    json_set(object, "options", options_json(report));
    set_counts(object, report);
    json_set(object, "top", top_json(memo));
    return object;
}

static int by_calls(const void *left, const void *right)
{
    const struct memo *a = *(const struct memo *const *)left;
    const struct memo *b = *(const struct memo *const *)right;
    int order = COMPARE(b->report.calls, a->report.calls);
    return order ? order : COMPARE(a, b);
}

int answer_memo(const struct question *question, struct reply *reply)
{
    const struct memos *memos = &question->job->memos;
    const struct memo **chosen = alloc_zeroed(memos->count, sizeof(struct memo *));
    size_t count = 0;
    for (size_t i = 0; i < memos->count; i++)
        if (!question->process || question->process->index == memos->list[i].process_index)
            chosen[count++] = &memos->list[i];
    qsort(chosen, count, sizeof(struct memo *), by_calls);
    for (size_t i = 0; i < count && reply->body.size <= question->max_bytes; i++)
        json_list_push(&reply->body, memo_json(chosen[i]));
    free(chosen);
    if (reply->body.size > question->max_bytes)
        return -EMSGSIZE;
    cJSON *object = json_object();
    json_set(object, "functions", reply_list(reply));
    return reply_json(reply, object);
}
