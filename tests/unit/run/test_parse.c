#include <stdio.h>
#include <string.h>

#include "proto/sender/sources.h"
#include "tests/unit/run/test.h"

static const char rest[] =
    "S 7 8 9 0 -1 4194304 100 5 0 0 14 15 16 17 20 0 3 0 2200 1 2 "
    "18446744073709551615 0 0 0 0 0 0 0 65536 0 0 0 0 17 1 0 0 0 0 0 0 0 0 0 "
    "0 0 0 768\n";

TEST(any_name_leaves_the_fields_in_place)
{
    static const char *const names[] = {"plain", "", "a b", ") R 1 (", "a\n)", "(("};
    for (size_t i = 0; i < sizeof names / sizeof names[0]; i++) {
        char text[512];
        struct stat_line line;
        snprintf(text, sizeof text, "42 (%s) %s", names[i], rest);
        assert_true(parse_stat(text, &line));
        assert_string_equal(line.name, names[i]);
        assert_true(line.state == 'S' && line.parent_pid == 7 && line.threads == 3);
        assert_true(line.fields[STAT_USER] == 14 && line.fields[STAT_CHILDREN_SYSTEM] == 17);
        assert_true(line.start_ticks == 2200 && line.processor == 1 && line.wait_status == 768);
        assert_true(line.has_waited && line.ignores_children);
    }
}

TEST(a_line_cut_short_is_refused)
{
    char text[512];
    struct stat_line line;
    for (int length = snprintf(text, sizeof text, "42 (x) %s", rest) - 4; length >= 0; length--) {
        text[length] = '\0';
        assert_false(parse_stat(text, &line));
    }
}

TEST(keys_match_only_at_the_start_of_a_line)
{
    int64_t value, io[USAGE_FIELDS];
    assert_true(parse_keyed("SwapPss:  1 kB\nPss_Anon: 2 kB\nPss:\t 3 kB\n", "Pss:", &value));
    assert_int_equal(value, 3);
    assert_false(parse_keyed("Pss:\n4", "Pss:", &value));
    assert_int_equal(sources_read_text(FROM_IO, "read_bytes: 3\ncancelled_write_bytes: 4\n", io),
                     BIT(USAGE_READ_BYTES));
    assert_int_equal(io[USAGE_READ_BYTES], 3);
}

TEST(devices_are_summed)
{
    int64_t values[NETWORK_FIELDS];
    assert_true(parse_network("Inter-| Receive\n face |bytes\n"
                              "  lo: 10 1 0 0 0 0 0 0 20 2 0 0 0 0 0 0\n"
                              "eth0:5000000000 3 0 0 0 0 0 0 40 4 0 0 0 0 0 0\n",
                              values));
    assert_true(values[0] == 5000000010 && values[1] == 60 && values[2] == 4 && values[3] == 6);
    assert_false(parse_network("lo: 1 2\n", values));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_name_leaves_the_fields_in_place),
        cmocka_unit_test(a_line_cut_short_is_refused),
        cmocka_unit_test(keys_match_only_at_the_start_of_a_line),
        cmocka_unit_test(devices_are_summed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
