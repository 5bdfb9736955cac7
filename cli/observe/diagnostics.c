#include "cli/observe/diagnostics.h"

#include <stdarg.h>
#include <stdio.h>

#include "cli/observe/telemetry.h"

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
    [TOPIC_PROCESSES] = "processes",
    [TOPIC_SAMPLE_METHOD] = NOTICE_SAMPLE_METHOD,
    [TOPIC_SAMPLE] = "sample",
    [TOPIC_SAMPLE_HINT] = "sample_hint",
};

void notices_post(struct notices *notices, enum topic topic, const char *format, ...)
{
    char message[sizeof notices->messages[0]];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (strcmp(message, notices->messages[topic]) == 0)
        return;
    memcpy(notices->messages[topic], message, sizeof message);
    telemetry_notice(notices->uplink, names[topic], message);
}

void notices_repeat(struct notices *notices)
{
    for (int topic = 0; topic < TOPIC_COUNT; topic++)
        if (notices->messages[topic][0])
            telemetry_notice(notices->uplink, names[topic], notices->messages[topic]);
}
