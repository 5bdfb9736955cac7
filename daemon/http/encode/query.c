#include "daemon/http/encode/query.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/decimal.h"
#include "common/text.h"
#include "daemon/model/jobs/queries/summary.h"

enum { MAX_CHOICES = 5 };

/* Each kind fills a field of one type. */
enum kind {
    KIND_TEXT,    /* const char * */
    KIND_NUMBER,  /* uint64_t, from least to most */
    KIND_ID,      /* the bytes of a stream's id */
    KIND_TIME,    /* int64_t */
    KIND_PERCENT, /* double */
    KIND_CHOICE,  /* unsigned: the index of the choice */
};

struct rule {
    const char *name;
    enum kind kind;
    size_t offset;
    uint64_t least, most;
    const char *choices[MAX_CHOICES + 1];
};

#define RULE(text, type, field)                                                                    \
    .name = (text), .kind = (type), .offset = offsetof(struct query, field)

static const struct rule rules[PARAMETER_COUNT] = {
    [PARAMETER_JOB] = {RULE("job", KIND_TEXT, job)},
    [PARAMETER_KEY] = {RULE("key", KIND_TEXT, key)},
    [PARAMETER_USER] = {RULE("user", KIND_TEXT, user)},
    [PARAMETER_SUITE] = {RULE("suite", KIND_TEXT, suite)},
    [PARAMETER_HOST] = {RULE("host", KIND_TEXT, host)},
    [PARAMETER_LABEL] = {RULE("label", KIND_TEXT, label)},
    [PARAMETER_PID] = {RULE("pid", KIND_NUMBER, pid), 0, UINT32_MAX},
    [PARAMETER_RANK] = {RULE("rank", KIND_NUMBER, rank), 0, INT32_MAX},
    [PARAMETER_THREAD] = {RULE("thread", KIND_NUMBER, thread), 1, UINT32_MAX},
    [PARAMETER_STREAM] = {RULE("stream", KIND_ID, stream)},
    [PARAMETER_BIN_FORMAT] = {RULE("format", KIND_CHOICE, format), .choices = {"double", "uchar"}},
    [PARAMETER_BIN_ENCODING] = {RULE("encoding", KIND_CHOICE, encoding),
                                .choices = {"json", "csv", "raw"}},
    [PARAMETER_STREAM_ENCODING] = {RULE("encoding", KIND_CHOICE, encoding), .choices = {"json"}},
    [PARAMETER_TABLE_ENCODING] = {RULE("encoding", KIND_CHOICE, encoding),
                                  .choices = {"json", "csv"}},
    [PARAMETER_SINCE] = {RULE("since", KIND_TIME, since_ms)},
    [PARAMETER_UNTIL] = {RULE("until", KIND_TIME, until_ms)},
    [PARAMETER_BIN_MS] = {RULE("bin_ms", KIND_NUMBER, bin_ms), 1, SUMMARY_MAX_MS},
    [PARAMETER_POINTS] = {RULE("points", KIND_NUMBER, points), 1, SUMMARY_MAX_BINS},
    [PARAMETER_SOURCE] = {RULE("source", KIND_CHOICE, source),
                          .choices = {"regions", "cpu", "auto"}},
    [PARAMETER_WAIT_MS] = {RULE("wait_ms", KIND_NUMBER, wait_ms), 0, QUERY_MAX_WAIT_MS},
    [PARAMETER_FROM] = {RULE("from", KIND_NUMBER, from), 0, UINT64_MAX},
    [PARAMETER_TO] = {RULE("to", KIND_NUMBER, to), 0, UINT64_MAX},
    [PARAMETER_EVENT_LIMIT] = {RULE("limit", KIND_NUMBER, limit), 1, QUERY_MAX_EVENTS},
    [PARAMETER_JOB_LIMIT] = {RULE("limit", KIND_NUMBER, limit), 1, QUERY_MAX_JOBS},
    [PARAMETER_BEFORE] = {RULE("before", KIND_NUMBER, before), 1, INT64_MAX},
    [PARAMETER_CULL] = {RULE("cull", KIND_PERCENT, cull_percent)},
    [PARAMETER_LEAK_FROM] = {RULE("leak_from", KIND_NUMBER, leak_from), 0, UINT64_MAX},
    [PARAMETER_REPORT_FORMAT] = {RULE("format", KIND_CHOICE, format),
                                 .choices = {"json", "perfmonmt"}},
    [PARAMETER_PROFILE_KIND] = {RULE("kind", KIND_CHOICE, kind),
                                .choices = {"cpu", "wait", "heap", "heap_peak", "allocated"}},
    [PARAMETER_PROFILE_FORMAT] = {RULE("format", KIND_CHOICE, format),
                                  .choices = {"json", "folded", "llvm"}},
    [PARAMETER_PROFILE_LIMIT] = {RULE("limit", KIND_NUMBER, limit), 1, QUERY_MAX_PROFILE_ROWS},
    [PARAMETER_VIEW] = {RULE("view", KIND_CHOICE, view), .choices = {"flat", "tree"}},
    [PARAMETER_BY] = {RULE("by", KIND_CHOICE, by), .choices = {"region"}},
    [PARAMETER_ORDER] = {RULE("order", KIND_CHOICE, order), .choices = {"number", "slowest"}},
    [PARAMETER_BASE] = {RULE("base", KIND_TEXT, base)},
    [PARAMETER_TOKEN] = {RULE("token", KIND_TEXT, token)},
};

static_assert(SOURCE_REGIONS == 0 && SOURCE_CPU == 1 && SOURCE_AUTO == 2, "the order of choices");
static_assert((int)PARAMETER_COUNT < (int)TARGET_MAX_ARGUMENTS, "no argument goes unseen");

static bool parse_number(const char *text, uint64_t least, uint64_t most, uint64_t *out)
{
    return decimal_parse(text, out) == 0 && *out >= least && *out <= most;
}

static bool parse_time(const char *text, int64_t *out)
{
    bool ago = *text == '-';
    uint64_t magnitude;
    if (!parse_number(text + ago, 0, SUMMARY_MAX_MS, &magnitude))
        return false;
    /* The sign is what marks a time as relative, so -0 must not become the epoch. */
    *out = ago ? -max_i64((int64_t)magnitude, 1) : (int64_t)magnitude;
    return true;
}

/* The daemon never leaves the C locale, so strtod takes a point. */
static bool parse_percent(const char *text, double *out)
{
    if (text[strspn(text, "0123456789.")] != '\0')
        return false;
    char *end;
    *out = strtod(text, &end);
    return *end == '\0' && *out <= 100;
}

static bool parse_choice(const char *text, const char *const *choices, unsigned *out)
{
    for (*out = 0; choices[*out]; ++*out) {
        if (strcmp(text, choices[*out]) == 0)
            return true;
    }
    return false;
}

static bool parse_value(const struct rule *rule, const char *text, struct query *query)
{
    void *field = (char *)query + rule->offset;
    switch (rule->kind) {
    case KIND_TEXT:
        *(const char **)field = text;
        return true;
    case KIND_NUMBER:
        return parse_number(text, rule->least, rule->most, field);
    case KIND_ID:
        return id_parse(text, field);
    case KIND_TIME:
        return parse_time(text, field);
    case KIND_PERCENT:
        return parse_percent(text, field);
    case KIND_CHOICE:
        return parse_choice(text, rule->choices, field);
    }
    return false;
}

static void describe_values(struct bytes *out, const struct rule *rule)
{
    switch (rule->kind) {
    case KIND_TEXT:
        append_text(out, "text without a NUL");
        break;
    case KIND_NUMBER:
        append_format(out, "a whole number from %" PRIu64 " to %" PRIu64, rule->least, rule->most);
        break;
    case KIND_ID:
        append_text(out, "32 hexadecimal digits in lower case");
        break;
    case KIND_TIME:
        append_format(out, "whole Unix milliseconds, or negative for that long ago, up to %" PRId64,
                      (int64_t)SUMMARY_MAX_MS);
        break;
    case KIND_PERCENT:
        append_text(out, "a percentage from 0 to 100");
        break;
    case KIND_CHOICE:
        append_text(out, rule->choices[0]);
        for (size_t i = 1; rule->choices[i]; i++)
            append_format(out, "%s%s", rule->choices[i + 1] ? ", " : " or ", rule->choices[i]);
        break;
    }
}

static int parse_argument(const struct argument *argument, uint64_t accepted, struct query *query,
                          struct bytes *error)
{
    struct piece value = argument->value;
    for (uint64_t left = accepted; left;) {
        unsigned parameter = take_bit(&left);
        const struct rule *rule = &rules[parameter];
        if (!piece_equals(argument->name, rule->name))
            continue;
        if (query_has(query, parameter)) {
            append_format(error, "%s is repeated; each parameter is accepted once", rule->name);
            return -EINVAL;
        }
        query->given |= BIT(parameter);
        if (value.size == 0)
            append_format(error, "%s has no value; it takes ", rule->name);
        else if (piece_holds_nul(value) || !parse_value(rule, value.text, query))
            append_format(error, "%s cannot be %s; it takes ", rule->name, query_quote(value).text);
        else
            return 0;
        describe_values(error, rule);
        return -EINVAL;
    }
    append_format(error, "unknown parameter %s; this route accepts",
                  query_quote(argument->name).text);
    for (const char *separator = " "; accepted; separator = ", ")
        append_format(error, "%s%s", separator, rules[take_bit(&accepted)].name);
    return -EINVAL;
}

int query_parse(const struct target *target, uint64_t accepted, struct query *out,
                struct bytes *error)
{
    *out = (struct query){
        .source = SOURCE_AUTO,
        .since_ms = SUMMARY_UNSET,
        .until_ms = SUMMARY_UNSET,
        .to = UINT64_MAX,
        .before = INT64_MAX,
        .leak_from = EVENTS_LEAK_FROM,
    };
    accepted = (accepted & (BIT(PARAMETER_COUNT) - 1)) | BIT(PARAMETER_TOKEN);
    for (size_t i = 0; i < target->argument_count; i++) {
        if (parse_argument(&target->arguments[i], accepted, out, error) < 0)
            return -EINVAL;
    }
    if (out->from > out->to) {
        append_text(error, "from is past to; it must be at most to");
        return -EINVAL;
    }
    return 0;
}

static int64_t anchor(int64_t time_ms, int64_t now_ms)
{
    return time_ms == SUMMARY_UNSET || time_ms >= 0 ? time_ms : max_i64(now_ms + time_ms, 0);
}

void query_anchor(struct query *query, int64_t now_ms)
{
    query->since_ms = anchor(query->since_ms, now_ms);
    query->until_ms = anchor(query->until_ms, now_ms);
}

struct quote query_quote(struct piece piece)
{
    struct quote quote;
    bool cut = piece.size > QUOTE_MAX_BYTES;
    char *clean = text_clean(piece.text, cut ? QUOTE_MAX_BYTES : piece.size);
    snprintf(quote.text, sizeof quote.text, "'%s%s'", clean, cut ? "..." : "");
    free(clean);
    return quote;
}
