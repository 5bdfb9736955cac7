#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "daemon/http/encode/query.h"
#include "daemon/model/jobs/queries/summary.h"

#define EVERYTHING UINT64_MAX

struct parsed {
    char text[512], error[512];
    struct target target;
    struct query query;
};

static int parse(struct parsed *parsed, const char *arguments, uint64_t accepted)
{
    struct bytes error = {0};
    snprintf(parsed->text, sizeof parsed->text, "/path?%s", arguments);
    target_split(parsed->text, &parsed->target);
    int result = query_parse(&parsed->target, accepted, &parsed->query, &error);
    bytes_append(&error, "", 1);
    snprintf(parsed->error, sizeof parsed->error, "%s", (const char *)error.data);
    bytes_free(&error);
    return result;
}

static void nothing_gives_the_defaults(void **state)
{
    (void)state;
    struct parsed parsed;
    assert_int_equal(parse(&parsed, "&&", EVERYTHING), 0);
    assert_int_equal(parsed.query.given, 0);
    assert_int_equal(parsed.query.source, SOURCE_AUTO);
    assert_int_equal(parsed.query.since_ms, SUMMARY_UNSET);
    assert_int_equal(parsed.query.to, UINT64_MAX);
    assert_int_equal(parsed.query.leak_from, EVENTS_LEAK_FROM);
}

static void each_kind_of_value_is_read(void **state)
{
    (void)state;
    struct parsed parsed;
    assert_int_equal(parse(&parsed,
                           "j%6Fb=a+b%26%3d=%zz%&rank=0&format=uchar&source=cpu&cull=2.5&since=-"
                           "500&until=7&from=18446744073709551615",
                           EVERYTHING),
                     0);
    assert_string_equal(parsed.query.job, "a b&==%zz%");
    assert_true(query_has(&parsed.query, PARAMETER_RANK));
    assert_false(query_has(&parsed.query, PARAMETER_PID));
    assert_int_equal(parsed.query.format, FORMAT_UCHAR);
    assert_int_equal(parsed.query.source, SOURCE_CPU);
    assert_true(parsed.query.cull_percent == 2.5);
    assert_int_equal(parsed.query.from, UINT64_MAX);
    query_anchor(&parsed.query, 2000);
    assert_int_equal(parsed.query.since_ms, 1500);
    assert_int_equal(parsed.query.until_ms, 7);
}

static void an_error_says_what_is_wrong_and_what_is_accepted(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"format=float", "format cannot be 'float'; it takes double or uchar"},
        {"source", "source has no value; it takes regions, cpu or auto"},
        {"job=", "job has no value; it takes text without a NUL"},
        {"job=a%00b", "job cannot be 'a\uFFFDb'; it takes text without a NUL"},
        {"points=0", "points cannot be '0'; it takes a whole number from 1 to 100000"},
        {"cull=%ff", "cull cannot be '\uFFFD'; it takes a percentage from 0 to 100"},
        {"pid=1&pid=1", "pid is repeated; each parameter is accepted once"},
        {"from=2&to=1", "from is past to; it must be at most to"},
    };
    struct parsed parsed;
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        assert_int_equal(parse(&parsed, cases[i][0], EVERYTHING), -EINVAL);
        assert_string_equal(parsed.error, cases[i][1]);
    }
}

static void values_out_of_range_are_refused(void **state)
{
    (void)state;
    static const char *const cases[] = {
        "pid=4294967296",
        "rank=-1",
        "since=-",
        "since=--1",
        "until=-1000000000000001",
        "cull=100.1",
        "cull=.",
        "cull=1.2.3",
        "cull=nan",
        "wait_ms=3600001",
        "to=18446744073709551616",
        "job%00=a",
        "=a",
    };
    struct parsed parsed;
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++)
        assert_int_equal(parse(&parsed, cases[i], EVERYTHING), -EINVAL);
}

static void a_route_accepts_its_own_parameters_and_the_token(void **state)
{
    (void)state;
    struct parsed parsed;
    assert_int_equal(parse(&parsed, "token=x", 0), 0);
    assert_int_equal(parse(&parsed, "encoding=raw", BIT(PARAMETER_BIN_ENCODING)), 0);
    assert_int_equal(parse(&parsed, "encoding=raw", BIT(PARAMETER_TABLE_ENCODING)), -EINVAL);
    assert_int_equal(parse(&parsed, "pid=1", PARAMETERS_OF_JOB), -EINVAL);
    assert_string_equal(parsed.error,
                        "unknown parameter 'pid'; this route accepts job, key, user, token");
}

static void long_input_is_bounded(void **state)
{
    (void)state;
    struct parsed parsed;
    char text[401] = {0};
    memset(text, 'x', sizeof text - 1);
    assert_int_equal(parse(&parsed, text, 0), -EINVAL);
    assert_in_range(strlen(parsed.error), 1, 150);

    for (size_t i = 1; i < sizeof text - 1; i += 2)
        text[i] = '&';
    assert_int_equal(parse(&parsed, text, 0), -EINVAL);
    assert_int_equal(parsed.target.argument_count, TARGET_MAX_ARGUMENTS);
}

static void a_path_keeps_its_plus_and_shows_its_nul(void **state)
{
    (void)state;
    char text[] = "/a+%62%00c";
    struct target target;
    target_split(text, &target);
    assert_int_equal(target.path.size, 6);
    assert_memory_equal(target.path.text, "/a+b\0c", 7);
    assert_true(piece_holds_nul(target.path));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_gives_the_defaults),
        cmocka_unit_test(each_kind_of_value_is_read),
        cmocka_unit_test(an_error_says_what_is_wrong_and_what_is_accepted),
        cmocka_unit_test(values_out_of_range_are_refused),
        cmocka_unit_test(a_route_accepts_its_own_parameters_and_the_token),
        cmocka_unit_test(long_input_is_bounded),
        cmocka_unit_test(a_path_keeps_its_plus_and_shows_its_nul),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
