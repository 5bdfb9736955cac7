#include "cli/bench/result.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "cli/client/daemon.h"
#include "cli/terminal/complain.h"
#include "common/bytes.h"
#include "proto/sender/sender.h"

/* For each step: connecting, sending, and the commit. */
enum { PATIENCE_S = 10 };

static void add_text(cJSON *object, const char *key, const char *text)
{
    cJSON_AddItemToObject(object, key, text ? cJSON_CreateString(text) : cJSON_CreateNull());
}

static cJSON *append(cJSON *array, cJSON *item)
{
    cJSON_AddItemToArray(array, item);
    return item;
}

/* cJSON prints NAN as null. */
static void add_verdict(cJSON *variant, const struct verdict *verdict)
{
    cJSON_AddBoolToObject(variant, "regressed", verdict->regressed);
    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        const double *figures = verdict->figures[metric];
        bool measured = !isnan(figures[FIGURE_MEDIAN]);
        cJSON *object = measured ? cJSON_CreateObject() : cJSON_CreateNull();
        cJSON_AddItemToObject(variant, variant_metric_keys[metric], object);
        for (int i = 0; measured && i < VARIANT_FIGURES; i++)
            cJSON_AddNumberToObject(object, variant_figure_keys[i], figures[i]);
    }
}

static void add_instance(cJSON *object, const struct instance *instance,
                         const struct outcome *outcome, int runs)
{
    bool failed = outcome->state == INSTANCE_FAILED;
    add_text(object, "name", instance->name);
    add_text(object, "kernel", instance->kernel);
    add_text(object, "state", instance_state_names[outcome->state]);
    add_text(object, "failed_step", instance_step_names[outcome->step]);
    add_text(object, "failed_variant", failed && outcome->variant ? outcome->variant->name : NULL);
    add_text(object, "error", failed ? outcome->failure.cause : NULL);
    add_text(object, "output", failed ? outcome->failure.output : NULL);
    cJSON *variants = cJSON_AddArrayToObject(object, "variants");
    for (int i = 0; outcome->state == INSTANCE_MEASURED && i < instance->variant_count; i++) {
        cJSON *variant = append(variants, cJSON_CreateObject());
        add_text(variant, "name", instance->variants[i].name);
        cJSON_AddNumberToObject(variant, "runs", runs);
        add_verdict(variant, &outcome->verdicts[i]);
    }
}

int result_print(const struct result *result)
{
    const struct bench *bench = result->bench;
    const struct suite *suite = bench->suite;
    cJSON *root = cJSON_CreateObject();
    add_text(root, "suite", suite->name);
    add_text(root, "host", result->host);
    cJSON_AddNumberToObject(root, "start_ms", (double)result->start_ms);
    add_text(root, "label", bench->label);
    cJSON_AddNumberToObject(root, "confidence", STATISTICS_CONFIDENCE);
    cJSON_AddNumberToObject(root, "fail_above_percent", bench->gate.percent);
    cJSON *judged = cJSON_AddArrayToObject(root, "fail_on");
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        if (bench->gate.judges[metric])
            append(judged, cJSON_CreateString(variant_metric_keys[metric]));
    cJSON *instances = cJSON_AddArrayToObject(root, "instances");
    for (int i = 0; i < suite->instance_count; i++)
        add_instance(append(instances, cJSON_CreateObject()), &suite->instances[i],
                     &result->outcomes[i], suite->runs);
    int error = json_show(root);
    cJSON_Delete(root);
    return error;
}

/* `texts` ends at its first NULL. */
static void put_frame(struct bytes *out, enum frame_type type, const void *fixed, size_t size,
                      const char *const *texts)
{
    size_t start = out->size;
    bytes_append(out, fixed, size);
    for (; *texts; texts++)
        bytes_append(out, *texts, strlen(*texts) + (texts[1] != NULL));
    struct frame_header header = {(uint32_t)(out->size - start), type, 0};
    memcpy(out->data + start, &header, sizeof header);
}

static void put_instance(struct bytes *out, const struct instance *instance,
                         const struct outcome *outcome, int runs)
{
    int count = outcome->state == INSTANCE_MEASURED ? instance->variant_count : 0;
    struct frame_instance head = {
        .state = outcome->state, .failed_step = outcome->step, .variant_count = (uint32_t)count};
    put_frame(out, FRAME_INSTANCE, &head, sizeof head,
              (const char *[]){instance->name, instance->kernel, NULL});
    for (int i = 0; i < count; i++) {
        struct frame_variant frame = {.runs = (uint32_t)runs,
                                      .regressed = outcome->verdicts[i].regressed};
        memcpy(frame.figures, outcome->verdicts[i].figures, sizeof frame.figures);
        put_frame(out, FRAME_VARIANT, &frame, sizeof frame,
                  (const char *[]){instance->variants[i].name, NULL});
    }
}

static int deliver(int fd, const struct result *result, struct sender_replies *replies)
{
    const struct suite *suite = result->bench->suite;
    struct bytes out = {0};
    struct frame_benchmark head = {.magic = FRAME_MAGIC,
                                   .version = FRAME_VERSION,
                                   .start_ms = result->start_ms,
                                   .confidence = STATISTICS_CONFIDENCE,
                                   .instance_count = (uint32_t)suite->instance_count};
    put_frame(&out, FRAME_BENCHMARK, &head, sizeof head,
              (const char *[]){suite->name, result->host, result->bench->label, NULL});
    for (int i = 0; i < suite->instance_count; i++)
        put_instance(&out, &suite->instances[i], &result->outcomes[i], suite->runs);
    ssize_t put = 0;
    for (size_t sent = 0; put >= 0 && sent < out.size; sent += (size_t)put)
        put = sender_write(fd, out.data + sent, out.size - sent, -1);
    bytes_free(&out);
    /* A daemon that has hung up says why in its reply. */
    int error = put >= 0 || put == -EPIPE || put == -ECONNRESET ? 0 : (int)put;
    while (!error && !replies->acknowledged)
        error = sender_read(fd, replies);
    close(fd);
    return error;
}

void result_store(const struct result *result)
{
    struct daemon_address address;
    if (daemon_ensure(&address) != 0) {
        complain("warning: the result is not stored: %s", address.error);
        return;
    }
    struct sender_replies replies = {0};
    int fd = sender_connect(address.socket, SENDER_TRUST_BY_PATH, PATIENCE_S);
    int error = fd < 0 ? fd : deliver(fd, result, &replies);
    const char *cause = replies.refused        ? replies.cause
                        : fd == -EPERM         ? "another user listens there"
                        : error == -ECONNRESET ? "it hung up before confirming"
                                               : strerror(error == -EAGAIN ? ETIMEDOUT : -error);
    if (error)
        complain("cannot store the result with the daemon at %s: %s", address.socket, cause);
}
