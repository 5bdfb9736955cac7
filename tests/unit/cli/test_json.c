#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/client/json.h"

static void large_integers_keep_their_digits(void **state)
{
    (void)state;
    static const char text[] = "{\"1\\\"2\":\"-3\\\\\",\"a\":[1.5,true,-9223372036854775807],"
                               "\"b\":{\"last\":18446744073709551615},\"c\":5000000000000001}";
    cJSON *root = json_parse(text, strlen(text));
    assert_string_equal(json_digits(root, "b.last").text, "18446744073709551615");
    assert_true(json_number(root, "b.last") > 1.8e19);
    char *printed = cJSON_PrintUnformatted(root);
    assert_string_equal(printed, text);
    free(printed);
    cJSON_Delete(root);
}

static void only_whole_documents_parse(void **state)
{
    (void)state;
    assert_null(json_parse("{} x", 4));
    assert_null(json_parse("{}\0x", 4));
    assert_null(json_parse("", 0));
}

static void what_is_missing_is_harmless(void **state)
{
    (void)state;
    static const char text[] = "{\"ab\":[1],\"n\":null}";
    cJSON *root = json_parse(text, strlen(text));
    assert_null(json_at(root, "a"));
    assert_null(json_at(root, "n"));
    assert_true(isnan(json_number(root, "ab.c")));
    assert_string_equal(json_string(root, "ab"), "");
    assert_string_equal(json_digits(NULL, "n").text, "");
    cJSON_Delete(root);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(large_integers_keep_their_digits),
                                       cmocka_unit_test(only_whole_documents_parse),
                                       cmocka_unit_test(what_is_missing_is_harmless)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
