#include "cli/bench/publish.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "cli/client/json.h"
#include "cli/terminal/complain.h"
#include "proto/frames/benchmark.h"
#include "proto/sender/sender.h"

/* For each step: connecting, sending a frame, and the commit. */
enum { PATIENCE_S = 10 };

struct delivery {
    int fd;
    int error;         /* the first, as a negative errno; nothing is sent after it */
    const char *cause; /* NULL: the error says it all */
};

/* `texts` ends at its first NULL. A daemon that has hung up says why in its reply. */
static void send_frame(struct delivery *delivery, enum frame_type type, const void *fixed,
                       size_t size, const char *const *texts)
{
    char frame[sizeof(struct frame_variant) + 3 * (FRAME_MAX_TEXT_BYTES + 1)];
    memcpy(frame, fixed, size);
    for (; *texts && !delivery->error; texts++) {
        size_t length = strlen(*texts);
        if (length > FRAME_MAX_TEXT_BYTES) {
            *delivery =
                (struct delivery){delivery->fd, -EMSGSIZE, "a name has more than 1024 bytes"};
            return;
        }
        memcpy(frame + size, *texts, length + 1);
        size += length + (texts[1] != NULL);
    }
    struct frame_header header = {(uint32_t)size, type, 0};
    memcpy(frame, &header, sizeof header);
    for (size_t sent = 0; !delivery->error && sent < size;) {
        ssize_t put = sender_write(delivery->fd, frame + sent, size - sent, -1);
        if (put == -EPIPE || put == -ECONNRESET)
            return;
        if (put < 0)
            delivery->error = (int)put;
        else
            sent += (size_t)put;
    }
}

static const char *optional_text(const cJSON *item, const char *key)
{
    return cJSON_GetStringValue(json_at(item, key));
}

/* `count` if it is none of them, which the daemon refuses. */
static uint32_t index_of(const char *text, const char *const *names, uint32_t count)
{
    uint32_t index = 0;
    while (index < count &&
           !(text && names[index] ? strcmp(text, names[index]) == 0 : text == names[index]))
        index++;
    return index;
}

static int64_t whole_number(const cJSON *item, const char *key, double most)
{
    double number = json_number(item, key);
    return number >= 0 && number <= most ? (int64_t)number : -1;
}

static void send_variant(struct delivery *delivery, const cJSON *variant)
{
    struct frame_variant frame = {.runs = (uint32_t)whole_number(variant, "runs", UINT32_MAX),
                                  .regressed = cJSON_IsTrue(json_at(variant, "regressed"))};
    for (size_t m = 0; m < VARIANT_METRICS; m++) {
        const cJSON *metric = json_at(variant, variant_metric_keys[m]);
        for (size_t f = 0; f < VARIANT_FIGURES; f++) {
            double figure = json_number(metric, variant_figure_keys[f]);
            frame.figures[m][f] = isfinite(figure) ? figure : NAN; /* as it is printed */
        }
    }
    send_frame(delivery, FRAME_VARIANT, &frame, sizeof frame,
               (const char *[]){json_string(variant, "name"), NULL});
}

static void send_instance(struct delivery *delivery, const cJSON *instance)
{
    struct frame_instance frame = {
        .state = index_of(optional_text(instance, "state"), instance_state_names, INSTANCE_STATES),
        .failed_step =
            index_of(optional_text(instance, "failed_step"), instance_step_names, INSTANCE_STEPS),
        .variant_count = (uint32_t)json_count(instance, "variants"),
    };
    send_frame(
        delivery, FRAME_INSTANCE, &frame, sizeof frame,
        (const char *[]){json_string(instance, "name"), optional_text(instance, "kernel"), NULL});
    const cJSON *variants = json_at(instance, "variants");
    const cJSON *variant = NULL;
    cJSON_ArrayForEach (variant, variants)
        send_variant(delivery, variant);
}

static void send_result(struct delivery *delivery, const cJSON *result)
{
    struct frame_benchmark frame = {
        .magic = FRAME_MAGIC,
        .version = FRAME_VERSION,
        .start_ms = whole_number(result, "start_ms", 0x1p53),
        .confidence = json_number(result, "confidence"),
        .instance_count = (uint32_t)json_count(result, "instances"),
    };
    send_frame(delivery, FRAME_BENCHMARK, &frame, sizeof frame,
               (const char *[]){json_string(result, "suite"), json_string(result, "host"),
                                optional_text(result, "label"), NULL});
    const cJSON *instances = json_at(result, "instances");
    const cJSON *instance = NULL;
    cJSON_ArrayForEach (instance, instances)
        send_instance(delivery, instance);
}

static int deliver(int fd, const cJSON *result, struct sender_replies *replies, const char **cause)
{
    struct delivery delivery = {.fd = fd};
    send_result(&delivery, result);
    while (!delivery.error && !replies->acknowledged)
        delivery.error = sender_read(fd, replies);
    close(fd);
    *cause = replies->refused ? replies->cause : delivery.cause;
    if (!*cause && delivery.error == -ECONNRESET)
        *cause = "it hung up before confirming";
    return delivery.error;
}

int publish_result(const char *socket, const cJSON *result)
{
    struct sender_replies replies = {0};
    int fd = sender_connect(socket, SENDER_TRUST_BY_PATH, PATIENCE_S);
    const char *cause = fd == -EPERM ? "another user listens there" : NULL;
    int error = fd < 0 ? fd : deliver(fd, result, &replies, &cause);
    if (error == -EAGAIN)
        error = -ETIMEDOUT;
    if (error)
        complain("cannot store the result with the daemon at %s: %s", socket,
                 cause ? cause : strerror(-error));
    return error;
}
