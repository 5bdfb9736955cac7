#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/decimal.h"

static void check_against_printf(uint64_t value)
{
    char actual[DECIMAL_MAX_BYTES], expected[DECIMAL_MAX_BYTES];
    *decimal_unsigned(actual, value) = '\0';
    snprintf(expected, sizeof expected, "%" PRIu64, value);
    assert_string_equal(actual, expected);

    uint64_t parsed = 0;
    assert_int_equal(decimal_parse(actual, &parsed), 0);
    assert_int_equal(parsed, value);

    *decimal_signed(actual, (int64_t)value) = '\0';
    snprintf(expected, sizeof expected, "%" PRId64, (int64_t)value);
    assert_string_equal(actual, expected);

    *decimal_seconds(actual, value) = '\0';
    int end = snprintf(expected, sizeof expected, "%" PRIu64 ".%09" PRIu64, value / 1000000000,
                       value % 1000000000);
    while (expected[end - 1] == '0')
        end--;
    expected[end - (expected[end - 1] == '.')] = '\0';
    assert_string_equal(actual, expected);
}

static void every_group_of_four_digits_is_right(void **state)
{
    (void)state;
    for (uint64_t group = 0; group < 10000; group++) {
        check_against_printf(group);
        check_against_printf(group * 10000);
        check_against_printf(group * 10000 + 9999);
    }
}

static void every_length_is_right(void **state)
{
    (void)state;
    uint64_t power = 1;
    for (int digits = 1; digits <= 20; digits++, power *= 10) {
        check_against_printf(power - 1);
        check_against_printf(power);
        check_against_printf(power + 1);
    }
    check_against_printf(INT64_MAX);
    check_against_printf((uint64_t)INT64_MIN);
    check_against_printf(UINT64_MAX);
}

static void scattered_values_are_right(void **state)
{
    (void)state;
    uint64_t value = 1;
    for (unsigned i = 0; i < 100000; i++) {
        value = value * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
        check_against_printf(value >> i % 64);
    }
}

static void negative_seconds_keep_their_sign(void **state)
{
    (void)state;
    char text[DECIMAL_MAX_BYTES];
    *decimal_signed_seconds(text, -2000000) = '\0';
    assert_string_equal(text, "-0.002");
    *decimal_signed_seconds(text, INT64_MIN) = '\0';
    assert_string_equal(text, "-9223372036.854775808");
}

static void only_digits_parse(void **state)
{
    (void)state;
    static const char *const wrong[] = {"", "-1", "+1", " 1", "1 ", "1.0", "0x1", "1e3"};
    uint64_t value;
    for (size_t i = 0; i < sizeof wrong / sizeof wrong[0]; i++)
        assert_int_equal(decimal_parse(wrong[i], &value), -EINVAL);
    assert_int_equal(decimal_parse("18446744073709551616", &value), -ERANGE);
    assert_int_equal(decimal_parse("99999999999999999999x", &value), -EINVAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_group_of_four_digits_is_right),
        cmocka_unit_test(every_length_is_right),
        cmocka_unit_test(scattered_values_are_right),
        cmocka_unit_test(negative_seconds_keep_their_sign),
        cmocka_unit_test(only_digits_parse),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
