#include "cli/observe/diagnostics.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const char *const names[TOPIC_COUNT] = {
    [TOPIC_CPU_METHOD] = NOTICE_CPU_METHOD,
    [TOPIC_CPU] = "cpu",
    [TOPIC_IO] = "io",
    [TOPIC_RSS] = "rss",
    [TOPIC_PSS] = "pss",
    [TOPIC_NETWORK] = "network",
    [TOPIC_ORPHANS] = "orphans",
    [TOPIC_WATCH] = "watch",
    [TOPIC_CHILDREN] = "children",
    [TOPIC_SCRIPTS] = "scripts",
    [TOPIC_PROCESSES] = "processes",
    [TOPIC_THREADS] = "threads",
    [TOPIC_SAMPLE_METHOD] = NOTICE_SAMPLE_METHOD,
    [TOPIC_SAMPLE] = "sample",
    [TOPIC_SAMPLE_HINT] = "sample_hint",
};

static void send_notice(const struct diagnostics_log *diagnostics, enum topic topic)
{
    char text[FRAME_MAX_TEXT_BYTES];
    int size =
        snprintf(text, sizeof text, "%s%c%s", names[topic], '\0', diagnostics->messages[topic]);
    struct frame_notice frame = {0};
    uplink_queue(diagnostics->uplink, FRAME_NOTICE, &frame, sizeof frame, text, (size_t)size);
}

void diagnostics_post(struct diagnostics_log *diagnostics, enum topic topic, const char *format,
                      ...)
{
    char message[sizeof diagnostics->messages[0]];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (strcmp(message, diagnostics->messages[topic]) == 0)
        return;
    memcpy(diagnostics->messages[topic], message, sizeof message);
    send_notice(diagnostics, topic);
}

void diagnostics_repeat(struct diagnostics_log *diagnostics)
{
    for (int topic = 0; topic < TOPIC_COUNT; topic++)
        if (diagnostics->messages[topic][0])
            send_notice(diagnostics, topic);
}
