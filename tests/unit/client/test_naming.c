#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client-lib/include/millimon.h"
#include "client-lib/src/session/definitions.h"
#include "proto/sender/identity.h"
#include "tests/unit/client/test.h"

TEST(long_names_are_cut_and_stay_distinct)
{
    char text[3001] = "";
    for (size_t i = 0; i < 3000; i += 2) {
        text[i] = '\xc3';
        text[i + 1] = '\xa9';
    }
    struct name first;
    struct name second;
    name_from_string(&first, text);
    text[2999] = '\xa8';
    name_from_string(&second, text);
    assert_int_equal(first.length, FRAME_MAX_TEXT_BYTES - 1); /* not half a character more */
    assert_int_equal(first.length, second.length);
    assert_memory_not_equal(first.text, second.text, first.length);
}

TEST(regions_keep_their_numbers_and_first_flags_up_to_the_limit)
{
    for (unsigned pass = 0; pass < 2; pass++) {
        for (uint32_t i = 1; i < FRAME_MAX_REGIONS + 10; i++) {
            char name[32];
            snprintf(name, sizeof name, "region %u", i);
            assert_int_equal(millimon_region_define(name, pass ? 0 : ~0U),
                             i < FRAME_MAX_REGIONS ? i : REGION_OVERFLOW);
        }
    }
    assert_int_equal(definitions_region_flags(5), REGION_CPU | REGION_MEMORY);
    assert_int_equal(definitions_region_flags(FRAME_MAX_REGIONS), -1);
}

static void assert_key(const char *expected)
{
    char key[16];
    identity_job_key(key, sizeof key);
    assert_string_equal(key, expected);
}

TEST(the_most_specific_key_wins)
{
    clearenv();
    setenv("MILLIMON_JOB_KEY", "", 1);
    assert_key("");
    setenv("PMIX_NAMESPACE", "a-namespace-that-is-long", 1);
    assert_key("a-namespace-tha");
    setenv("SLURM_JOB_ID", "41", 1);
    assert_key("41");
    setenv("SLURM_STEP_ID", "0", 1);
    assert_key("41.0");
    setenv("MILLIMON_JOB_KEY", "mine", 1);
    assert_key("mine");
}

TEST(the_launchers_rank_comes_before_slurms)
{
    clearenv();
    assert_int_equal(identity_rank(), -1);
    setenv("SLURM_PROCID", "1", 1);
    assert_int_equal(identity_rank(), 1);
    setenv("PMI_RANK", "12", 1);
    assert_int_equal(identity_rank(), 12);
    setenv("PMI_RANK", "12x", 1);
    assert_int_equal(identity_rank(), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(long_names_are_cut_and_stay_distinct),
        cmocka_unit_test(regions_keep_their_numbers_and_first_flags_up_to_the_limit),
        cmocka_unit_test(the_most_specific_key_wins),
        cmocka_unit_test(the_launchers_rank_comes_before_slurms),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
