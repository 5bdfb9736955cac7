/* /benchmarks */
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "daemon/http/routes/routes.h"
#include "daemon/store/store.h"

/* Room for what stands around the list. */
enum { ENVELOPE_BYTES = 64 };

struct walk {
    struct benchmark_cursor cursor;
    struct reader in;
    struct benchmark_part part;
};

/* A stored result was checked as it arrived. One that fails all the same never becomes whole. */
static bool advance(struct walk *walk)
{
    if (benchmark_read(&walk->cursor, &walk->in, &walk->part))
        reader_fail(&walk->in);
    return !walk->in.failed;
}

static void set_text(cJSON *object, const char *key, const struct walk *walk, size_t index)
{
    char *text = benchmark_text(&walk->part, index);
    json_set(object, key, json_text(text));
    free(text);
}

static cJSON *metric_json(const double figures[VARIANT_FIGURES])
{
    if (isnan(figures[FIGURE_MEDIAN]))
        return json_null();
    cJSON *object = json_object();
    for (size_t i = 0; i < VARIANT_FIGURES; i++)
        json_set(object, variant_figure_keys[i], json_real(figures[i]));
    return object;
}

static cJSON *variant_json(const struct walk *walk)
{
    const struct frame_variant *frame = &walk->part.variant;
    cJSON *object = json_object();
    set_text(object, "name", walk, TEXT_NAME);
    json_set(object, "runs", json_unsigned(frame->runs));
    json_set(object, "regressed", json_bool(frame->regressed));
    for (size_t i = 0; i < VARIANT_METRICS; i++)
        json_set(object, variant_metric_keys[i], metric_json(frame->figures[i]));
    return object;
}

static cJSON *instance_json(struct walk *walk)
{
    const struct frame_instance *frame = &walk->part.instance;
    cJSON *object = json_object();
    set_text(object, "name", walk, TEXT_NAME);
    set_text(object, "kernel", walk, TEXT_KERNEL);
    json_set(object, "state", json_text(instance_state_names[frame->state]));
    json_set(object, "failed_step", json_text(instance_step_names[frame->failed_step]));
    if (walk->cursor.has_failure && advance(walk)) {
        char *variant = benchmark_text(&walk->part, 0);
        json_set(object, "failed_variant", json_text(variant && variant[0] ? variant : NULL));
        free(variant);
        set_text(object, "error", walk, 1);
    }
    cJSON *variants = json_set(object, "variants", json_array());
    while (walk->cursor.variants_left > 0 && advance(walk))
        json_push(variants, variant_json(walk));
    return object;
}

/* Appends a result to the list. Returns 0, -EIO, or -EMSGSIZE if the list would pass `most`. */
static int push_benchmark(struct bytes *list, const struct benchmark *benchmark, size_t most)
{
    struct walk walk = {.in = reader_of(benchmark->frames.data, benchmark->frames.size)};
    if (!advance(&walk))
        return -EIO;
    cJSON *object = json_object();
    json_set(object, "id", json_unsigned(benchmark->id));
    json_set(object, "user", json_text(benchmark->user));
    set_text(object, "suite", &walk, TEXT_SUITE);
    set_text(object, "host", &walk, TEXT_HOST);
    json_set(object, "start_ms", json_signed(walk.part.benchmark.start_ms));
    set_text(object, "label", &walk, TEXT_LABEL);
    json_set(object, "confidence", json_real(walk.part.benchmark.confidence));
    struct bytes instances = {0};
    while (walk.cursor.instances_left > 0 && instances.size <= most && advance(&walk))
        json_list_push(&instances, instance_json(&walk));
    json_set(object, "instances", json_list_finish(&instances));

    size_t before = list->size;
    json_list_push(list, object);
    if (list->size <= most)
        return benchmark_is_whole(&walk.cursor) ? 0 : -EIO;
    list->size = before;
    return -EMSGSIZE;
}

int answer_benchmarks(const struct question *question, struct reply *reply)
{
    const struct benchmark_page *page = question->benchmarks;
    size_t count = 0;
    int error = 0;
    while (error == 0 && count < page->count) {
        error = push_benchmark(&reply->body, &page->results[count],
                               question->max_bytes - ENVELOPE_BYTES);
        count += error == 0;
    }
    if (error == -EIO)
        return error;
    if (error && count == 0) {
        question->model->counters.http_replies_refused++;
        return reply_error(reply, STATUS_BAD_REQUEST,
                           "one result alone would pass the limit of %zu MB (--max-reply-mb); "
                           "before=%" PRIu64 " skips it",
                           question->max_bytes >> 20U, page->results[0].id);
    }
    cJSON *object = json_object();
    json_set(object, "benchmarks", reply_list(reply));
    json_set(object, "next",
             error || page->more ? json_unsigned(page->results[count - 1].id) : json_null());
    return reply_json(reply, object);
}
