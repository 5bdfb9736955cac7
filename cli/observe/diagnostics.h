/* Why something is measured as it is, or not at all. */
#ifndef CLI_OBSERVE_DIAGNOSTICS_H
#define CLI_OBSERVE_DIAGNOSTICS_H

#include "cli/observe/uplink.h"

enum topic {
    TOPIC_CPU_METHOD,
    TOPIC_CPU,
    TOPIC_IO,
    TOPIC_RSS,
    TOPIC_PSS,
    TOPIC_NETWORK,
    TOPIC_ORPHANS,
    TOPIC_WATCH,
    TOPIC_CHILDREN,
    TOPIC_SCRIPTS,
    TOPIC_PROCESSES,
    TOPIC_THREADS,
    TOPIC_SAMPLE_METHOD,
    TOPIC_SAMPLE,
    TOPIC_SAMPLE_HINT,
    TOPIC_COUNT,
};

struct diagnostics_log {
    struct uplink *uplink;
    char messages[TOPIC_COUNT][384];
};

/* Sends the message, unless it is the topic's present one. */
__attribute__((format(printf, 3, 4))) void
diagnostics_post(struct diagnostics_log *diagnostics, enum topic topic, const char *format, ...);

/* For a daemon that may have lost them. */
void diagnostics_repeat(struct diagnostics_log *diagnostics);

#endif
