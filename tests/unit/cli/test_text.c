#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <locale.h>
#include <math.h>
#include <string.h>

#include "cli/terminal/format.h"
#include "cli/terminal/text.h"

static void expect(const char *text, int columns, const char *clean, int width)
{
    char out[64];
    assert_int_equal(text_fit(out, sizeof out, text, columns), width);
    assert_string_equal(out, clean);
}

static void controls_are_spelled(void **state)
{
    (void)state;
    expect("a\033[2J\n\177", 80, "a\\x1b[2J\\x0a\\x7f", 16);
    expect("\xc2\x9b", 80, "\\u009b", 6);
    expect((char[]){'\xe2', '\x80', '\xae', '\xe2', '\x81', '\xa6', 0}, 80, "\\u202e\\u2066", 12);
    expect("\x9b\xc0\x80", 80, "\\x9b\\xc0\\x80", 12);
    expect("\xed\xa0\x80\xe2\x82", 80, "\\xed\\xa0\\x80\\xe2\\x82", 20);
}

static void width_is_in_columns(void **state)
{
    (void)state;
    expect("é", 80, "\\u00e9", 6);
    if (!setlocale(LC_CTYPE, "C.UTF-8"))
        skip();
    expect("日本e\xcc\x81", 5, "日本e\xcc\x81", 5);
    expect("日本語です", 8, "日本...", 7);
    expect("\xc2\x9b", 80, "\\u009b", 6);
    setlocale(LC_CTYPE, "C");
}

static void long_text_is_cut(void **state)
{
    (void)state;
    expect("abcdef", 6, "abcdef", 6);
    expect("abcdefg", 6, "abc...", 6);
    expect("abc", 2, "..", 2);
    expect("abc", 0, "", 0);
    for (size_t size = 1; size < 12; size++) {
        char out[12];
        assert_int_equal(text_fit(out, size, "0123456789abc", 80), size - 1);
        assert_int_equal(strlen(out), size - 1);
    }
}

static void figures_round_into_the_next_unit(void **state)
{
    (void)state;
    assert_string_equal(format_seconds(0.99999).text, "1.00 s");
    assert_string_equal(format_seconds(0.0123).text, "12.3 ms");
    assert_string_equal(format_seconds(119.7).text, "2m 00s");
    assert_string_equal(format_seconds(90000).text, "1d 01h");
    assert_string_equal(format_seconds(NAN).text, "-");
    assert_string_equal(format_kb(1023.9).text, "1.00 MiB");
    assert_string_equal(format_kb_change(-2048).text, "-2.00 MiB");
    assert_string_equal(format_kb_change(0).text, "0 B");
    assert_string_equal(format_count(1234567).text, "1,234,567");
    assert_string_equal(format_percent(1, 0).text, "-");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(controls_are_spelled), cmocka_unit_test(width_is_in_columns),
        cmocka_unit_test(long_text_is_cut), cmocka_unit_test(figures_round_into_the_next_unit)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
