#include "cli/bench/publish.h"

#include <errno.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "cli/client/json.h"
#include "cli/terminal/complain.h"
#include "proto/frames/benchmark.h"

/* For each step: connecting, sending a frame, and the commit. */
enum { PATIENCE_S = 10 };

struct delivery {
    int fd;
    int error; /* the first, as a negative errno; nothing is sent after it */
    char cause[501];
};

static void fail(struct delivery *delivery, int error, const char *cause)
{
    if (delivery->error)
        return;
    delivery->error = error == -EAGAIN ? -ETIMEDOUT : error;
    snprintf(delivery->cause, sizeof delivery->cause, "%.500s",
             cause ? cause : strerror(-delivery->error));
}

static void connect_to(struct delivery *delivery, const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct timeval patience = {.tv_sec = PATIENCE_S};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    int fd = delivery->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) != 0 ||
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) != 0 ||
        connect(fd, (struct sockaddr *)&address, sizeof address) != 0) {
        fail(delivery, -errno, NULL);
        return;
    }
    /* A suite runs long enough for the daemon to leave, and under /tmp another user to move in. */
    struct ucred peer = {.uid = (uid_t)-1};
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    if (strncmp(path, "/tmp/millimon-", strlen("/tmp/millimon-")) == 0 && peer.uid != geteuid() &&
        peer.uid != 0)
        fail(delivery, -EPERM, "another user listens there");
}

/* `texts` ends at its first NULL. A daemon that has hung up says why in its reply. */
static void send_frame(struct delivery *delivery, enum frame_type type, const void *fixed,
                       size_t size, const char *const *texts)
{
    char frame[sizeof(struct frame_variant) + 3 * (FRAME_MAX_TEXT_BYTES + 1)];
    memcpy(frame, fixed, size);
    for (; *texts; texts++) {
        size_t length = strlen(*texts);
        if (length > FRAME_MAX_TEXT_BYTES) {
            fail(delivery, -EMSGSIZE, "a name has more than 1024 bytes");
            return;
        }
        memcpy(frame + size, *texts, length + 1);
        size += length + (texts[1] != NULL);
    }
    struct frame_header header = {(uint32_t)size, type, 0};
    memcpy(frame, &header, sizeof header);
    for (size_t sent = 0; !delivery->error && sent < size;) {
        ssize_t put = send(delivery->fd, frame + sent, size - sent, MSG_NOSIGNAL);
        if (put >= 0)
            sent += (size_t)put;
        else if (errno == EPIPE || errno == ECONNRESET)
            return;
        else if (errno != EINTR)
            fail(delivery, -errno, NULL);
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

static bool receive(struct delivery *delivery, void *out, size_t size)
{
    for (size_t held = 0; !delivery->error && held < size;) {
        ssize_t got = recv(delivery->fd, (char *)out + held, size - held, 0);
        if (got > 0)
            held += (size_t)got;
        else if (got == 0)
            fail(delivery, -ECONNRESET, "it hung up before confirming");
        else if (errno != EINTR && errno != ECONNRESET) /* its last words follow a reset */
            fail(delivery, -errno, NULL);
    }
    return !delivery->error;
}

static void await_acknowledgement(struct delivery *delivery)
{
    struct frame_header header = {0};
    char body[FRAME_MAX_BYTES];
    while (header.type != FRAME_ACK && receive(delivery, &header, sizeof header)) {
        size_t size = header.size - sizeof header;
        if (size >= sizeof body) {
            fail(delivery, -EPROTO, "its reply is no frame");
            return;
        }
        const size_t text_at = sizeof(struct frame_error) - sizeof header;
        if (receive(delivery, body, size) && header.type == FRAME_ERROR && size >= text_at) {
            int32_t code = 0;
            memcpy(&code, body, sizeof code);
            body[size] = '\0';
            fail(delivery, code > 0 ? -code : -EPROTO, body + text_at);
        }
    }
}

int publish_result(const char *socket, const cJSON *result)
{
    struct delivery delivery = {0};
    connect_to(&delivery, socket);
    send_result(&delivery, result);
    await_acknowledgement(&delivery);
    if (delivery.fd >= 0)
        close(delivery.fd);
    if (delivery.error)
        complain("cannot store the result with the daemon at %s: %s", socket, delivery.cause);
    return delivery.error;
}
