#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/report/report.h"
#include "daemon/model/findings/evidence/growth.h"

enum shape { FLAT, LINE, STEP, WARM_UP, PLATEAU, SAW, CREEP };

static double rise_kb(enum shape shape, int second)
{
    const double rises[] = {[FLAT] = 0,
                            [LINE] = 100.0 * second,
                            [STEP] = second < 60 ? 0 : 50000,
                            [WARM_UP] = 1000 * fmin(second, 15),
                            [PLATEAU] = 1000 * fmin(second, 55),
                            [SAW] = second % 5 * 10000,
                            [CREEP] = second};
    return rises[shape];
}

static struct growth judge(enum shape shape, int seconds)
{
    struct usage usage;
    usage_init(&usage, USAGE_JOB_SAMPLES);
    for (int i = 0; i <= seconds; i++) {
        struct usage_sample sample = {.time_ms = INT64_C(1800000000000) + 1000 * i};
        sample.value[USAGE_RSS_KB] = i == 33 ? UNMEASURED : 9000 + (int64_t)rise_kb(shape, i);
        usage_add(&usage, &sample);
    }
    struct growth growth = growth_by_time(&usage, USAGE_RSS_KB);
    usage_part.free(&usage);
    return growth;
}

static void shapes_over_time_are_told_apart(void **state)
{
    (void)state;
    assert_int_equal(judge(LINE, 5).verdict, GROWTH_UNKNOWN);
    assert_int_equal(judge(FLAT, 100).verdict, GROWTH_NONE);
    assert_int_equal(judge(WARM_UP, 100).verdict, GROWTH_NONE);
    assert_int_equal(judge(SAW, 100).verdict, GROWTH_NONE);
    assert_int_equal(judge(CREEP, 100).verdict, GROWTH_SLIGHT);
    assert_int_equal(judge(PLATEAU, 100).verdict, GROWTH_STOPPED);
    assert_int_equal(judge(STEP, 100).verdict, GROWTH_JUMP);
    assert_int_equal(judge(LINE, 20).verdict, GROWTH_UNEVEN);
    assert_int_equal(judge(LINE, 100).verdict, GROWTH_STEADY);
    assert_true(fabs(judge(LINE, 100).fit.slope - 100) < 1e-6);
}

static void an_empty_document_makes_a_page(void **state)
{
    (void)state;
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    report_print(out, NULL);
    fclose(out);
    assert_non_null(strstr(text, "How did it end?"));
    assert_null(strstr(text, "nan"));
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(shapes_over_time_are_told_apart),
                                       cmocka_unit_test(an_empty_document_makes_a_page)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
