#include "proto/llvm/profile.h"

#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static struct profile_location line(uint32_t offset)
{
    return (struct profile_location){.offset = offset};
}

static char *text_of(struct profile *profile)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    assert_int_equal(profile_write(profile, out), 0);
    fclose(out);
    return text;
}

static struct profile *parse(const char *text)
{
    struct profile *profile = NULL;
    struct profile_error error;
    FILE *in = fmemopen((char *)text, strlen(text), "r");
    profile_read(in, &profile, &error);
    fclose(in);
    assert_string_equal(error.cause, "");
    return profile;
}

/* The text must also read back as itself. Frees the profile. */
static void expect_text(struct profile *profile, const char *expected)
{
    struct profile *both[] = {profile, parse(expected)};
    for (size_t i = 0; i < 2; i++) {
        char *text = text_of(both[i]);
        assert_string_equal(text, expected);
        free(text);
        profile_free(both[i]);
    }
}

static void weights_multiply_and_targets_sort(void **state)
{
    (void)state;
    struct profile *profile = profile_create();
    struct profile_function *outer = profile_function(profile, profile_safe_name(profile, "main"));
    struct profile_function *inner =
        profile_inlined(profile, outer, line(1), profile_safe_name(profile, "step"));
    struct profile_record *record = profile_record(profile, inner, (struct profile_location){2, 3});
    assert_int_equal(profile_add(&outer->total, 10, 3), 0);
    assert_int_equal(profile_add(&outer->head, 2, 3), 0);
    assert_int_equal(profile_add(&record->count, 5, 3), 0);
    const char *targets[] = {"b", "c", "a", "c"};
    for (size_t i = 0; i < 4; i++)
        assert_int_equal(
            profile_add(
                &profile_target(profile, record, profile_safe_name(profile, targets[i]))->count, 2,
                2),
            0);
    profile_record(profile, outer, line(PROFILE_MAX_OFFSET + 1));
    expect_text(profile, "main:30:6\n 65536.0: 0\n 1: step:0\n  2.3: 15 c:8 a:4 b:4\n");
}

static void counts_saturate_and_say_so(void **state)
{
    (void)state;
    struct profile *profile = profile_create();
    struct profile_function *function = profile_function(profile, profile_safe_name(profile, "f"));
    struct profile_record *record = profile_record(profile, function, line(1));
    assert_int_equal(profile_add(&record->count, UINT64_MAX / 3, 3), 0);
    assert_int_equal(profile_add(&record->count, 0, UINT64_MAX), 0);
    assert_int_equal(profile_add(&record->count, 1, 1), -EOVERFLOW);
    assert_int_equal(profile_add(&function->total, 1ULL << 32, 1ULL << 32), -EOVERFLOW);
    assert_int_equal(profile_add(&function->head, UINT64_MAX, 2), -EOVERFLOW);
    assert_int_equal(
        profile_add(&profile_target(profile, record, profile_safe_name(profile, "g"))->count,
                    UINT64_MAX, 2),
        -EOVERFLOW);
    assert_true((record->count & function->total & function->head & record->targets->count) ==
                UINT64_MAX);

    struct profile *sum = profile_create();
    assert_int_equal(profile_merge(sum, profile, 1, NULL, NULL), 0);
    assert_int_equal(profile_merge(sum, profile, 1, NULL, NULL), -EOVERFLOW);
    char *text = text_of(profile);
    expect_text(sum, text);
    free(text);
    profile_free(profile);
}

static void any_name_can_be_written(void **state)
{
    (void)state;
    struct profile *profile = profile_create();
    struct profile_function *function =
        profile_function(profile, profile_safe_name(profile, "[vdso]"));
    profile_function(profile, profile_safe_name(profile, "# a\r\nb"));
    profile_function(profile, profile_safe_name(profile, ""));
    profile_inlined(profile, function, line(1), profile_safe_name(profile, "0x40"));
    struct profile_record *record = profile_record(profile, function, line(1));
    profile_add(
        &profile_target(profile, record, profile_safe_name(profile, "::f(a.py:12 b)"))->count, 1,
        1);
    expect_text(profile, "_:0:0\n_# a__b:0:0\n_[vdso]:0:0\n 1: 0 _::f(a.py:12_b):1\n 1: _0x40:0\n");
}

static void long_lists_find_what_they_hold(void **state)
{
    (void)state;
    enum { COUNT = 1000 };
    struct profile *profile = profile_create();
    struct profile_function *function = profile_function(profile, profile_safe_name(profile, "f"));
    struct profile_record *first = profile_record(profile, function, line(0));
    for (uint32_t i = 0; i < 3 * COUNT; i++) {
        /* Each number comes again at once, and again after a sort. */
        uint32_t number = i < 2 * COUNT ? i / 2 : i % COUNT;
        char name[16];
        snprintf(name, sizeof name, "g%u", number);
        profile_record(profile, function, line(number));
        profile_inlined(profile, function, line(number % 2), profile_safe_name(profile, name));
        profile_add(&profile_target(profile, first, profile_safe_name(profile, name))->count, 1, 1);
        if (i == 2 * COUNT)
            profile_sort(profile);
    }
    assert_int_equal(function->record_count, COUNT);
    assert_int_equal(function->inlined_count, COUNT);
    assert_int_equal(first->target_count, COUNT);
    profile_free(profile);
}

static void *nest_deeply(void *deepest_total)
{
    struct profile *built = profile_create();
    struct profile_function *function = profile_function(built, profile_safe_name(built, "f"));
    for (int depth = 0; depth < 5000; depth++)
        function = profile_inlined(built, function, line(1), profile_safe_name(built, "f"));
    profile_add(&function->total, 7, 1);
    char *text = text_of(built);
    struct profile *read = parse(text);
    profile_merge(built, read, 2, NULL, NULL);
    *(uint64_t *)deepest_total = function->total;
    profile_free(read);
    profile_free(built);
    free(text);
    return NULL;
}

static void nesting_needs_no_stack(void **state)
{
    (void)state;
    uint64_t total = 0;
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 128 << 10);
    assert_int_equal(pthread_create(&thread, &attributes, nest_deeply, &total), 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
    assert_int_equal(total, 21);
}

static void unlike_profiles_stay_apart(void **state)
{
    (void)state;
    struct profile *plain = parse("f:1:1\n");
    const char *others[] = {"[f]:1:1\n", "f:1:1\n !CFGChecksum: 5\n"};
    for (size_t i = 0; i < 2; i++) {
        struct profile *other = parse(others[i]);
        assert_int_equal(profile_merge(plain, other, 1, NULL, NULL), -EINVAL);
        assert_int_equal(profile_merge(other, plain, 1, NULL, NULL), -EINVAL);
        expect_text(other, others[i]);
    }
    expect_text(plain, "f:1:1\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(weights_multiply_and_targets_sort),
        cmocka_unit_test(counts_saturate_and_say_so),
        cmocka_unit_test(any_name_can_be_written),
        cmocka_unit_test(long_lists_find_what_they_hold),
        cmocka_unit_test(nesting_needs_no_stack),
        cmocka_unit_test(unlike_profiles_stay_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
