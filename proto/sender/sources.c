#include "proto/sender/sources.h"

#include <stddef.h>
#include <string.h>

/* Where a metric stands in each source: a line's key, a field's number, or a member's offset. */
struct place {
    const char *key;
    size_t at;
};

#define IO(line) [FROM_IO] = {.key = (line)}
#define STATUS(line) [FROM_STATUS] = {.key = (line)}
#define THREADS(line) [FROM_THREADS] = {.key = (line)}
#define STAT(field) [FROM_STAT] = {.at = (field)}
#define STAT_CHILDREN(field) [FROM_STAT_CHILDREN] = {.at = (field)}
#define RUSAGE(member) [FROM_RUSAGE] = {.at = offsetof(struct rusage, member)}
#define OWN_CODE [0] = {0}
#define PLACES(name, key, unit, kind, title, ...) {__VA_ARGS__},

static const struct place places[USAGE_FIELDS][FROM_RUSAGE + 1] = {METRICS(PLACES)};

uint64_t sources_metrics(enum metric_source source)
{
    uint64_t bits = 0;
    for (unsigned field = 0; field < USAGE_FIELDS; field++)
        if (places[field][source].key || places[field][source].at)
            bits |= BIT(field);
    return bits;
}

uint64_t sources_read_text(enum metric_source source, const char *text,
                           int64_t values[USAGE_FIELDS])
{
    uint64_t found = 0;
    for (uint64_t left = sources_metrics(source); left;) {
        unsigned field = take_bit(&left);
        if (parse_keyed(text, places[field][source].key, &values[field]))
            found |= BIT(field);
    }
    return found;
}

uint64_t sources_read_stat(enum metric_source source, const struct stat_line *line,
                           int64_t values[USAGE_FIELDS])
{
    uint64_t found = sources_metrics(source);
    for (uint64_t left = found; left;) {
        unsigned field = take_bit(&left);
        values[field] = line->fields[places[field][source].at];
    }
    return found;
}

static int64_t timeval_ns(struct timeval time)
{
    return time.tv_sec * NS_PER_S + time.tv_usec * INT64_C(1000);
}

uint64_t sources_read_rusage(const struct rusage *usage, int64_t values[USAGE_FIELDS])
{
    uint64_t found = sources_metrics(FROM_RUSAGE);
    for (uint64_t left = found; left;) {
        unsigned field = take_bit(&left);
        long value;
        memcpy(&value, (const char *)usage + places[field][FROM_RUSAGE].at, sizeof value);
        values[field] = value;
    }
    values[USAGE_USER_NS] = timeval_ns(usage->ru_utime);
    values[USAGE_SYSTEM_NS] = timeval_ns(usage->ru_stime);
    return found | METRICS_OF_CPU;
}
