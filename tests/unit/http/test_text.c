#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "common/csv.h"
#include "daemon/http/server/access.h"

static void csv_fields_are_quoted_and_never_formulas(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"plain", "plain"}, {"a-b", "a-b"},  {"a,b", "\"a,b\""},    {"a\"b\n", "\"a\"\"b\n\""},
        {"=1+1", "'=1+1"},  {" @x", "' @x"}, {"-1,2", "\"'-1,2\""}, {"a;=1", "\"a;=1\""},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        struct bytes out = {0};
        csv_append_text(&out, cases[i][0]);
        bytes_append(&out, "", 1);
        assert_string_equal(out.data, cases[i][1]);
        bytes_free(&out);
    }
}

static void only_loopback_hosts_pass(void **state)
{
    (void)state;
    static const char *const loopback[] = {
        "localhost", "LocalHost:80", "127.0.0.1",          "127.8.9.1:6455",
        "[::1]",     "[::1]:1",      "[::ffff:127.0.0.1]",
    };
    static const char *const foreign[] = {
        "",
        "example.test",
        "localhost.example.test",
        "127.0.0.1.example.test",
        "localhost:80@a",
        "128.0.0.1",
        "0.0.0.0",
        "[::1",
        "[::1]x",
        "[::2]",
        "[localhost]",
        "::1",
    };
    for (size_t i = 0; i < sizeof loopback / sizeof loopback[0]; i++)
        assert_true(access_is_loopback_host(loopback[i]));
    for (size_t i = 0; i < sizeof foreign / sizeof foreign[0]; i++)
        assert_false(access_is_loopback_host(foreign[i]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(csv_fields_are_quoted_and_never_formulas),
        cmocka_unit_test(only_loopback_hosts_pass),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
