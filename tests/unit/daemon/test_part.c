/* Saves pass between versions that have different parts and metrics. */
#include <math.h>
#include <stdlib.h>

#include "common/alloc.h"
#include "tests/unit/daemon/support.h"

struct pair {
    int64_t number;
    char *text;
};

struct owner {
    struct pair first, second;
};

static void free_pair(void *part)
{
    free(((struct pair *)part)->text);
}

static const struct field fields[] = {FIELD(struct pair, number), FIELD(struct pair, text), {0}};
static const struct part pair_part = {.version = 1, .fields = fields, .free = free_pair};
static const struct part later_pair_part = {.version = 2, .fields = fields};

#define SECOND offsetof(struct owner, second)
static const struct part_row one[] = {{'b', &pair_part, SECOND}, {0}};
static const struct part_row both[] = {{'a', &pair_part, 0}, {'b', &pair_part, SECOND}, {0}};
static const struct part_row later[] = {{'b', &later_pair_part, SECOND}, {'a', &pair_part, 0}, {0}};

/* Returns how many sections the reader passed over. */
static size_t pass(struct owner *from, const struct part_row *writer, struct owner *to,
                   const struct part_row *reader)
{
    struct bytes save = {0};
    parts_save(from, writer, &(struct saving){.scope = SAVE_WHOLE, .out = &save});
    struct reader in = reader_of(save.data, save.size);
    struct loading loading = {.in = &in};
    parts_load(to, reader, &loading);
    assert_false(in.failed || reader_more(&in));
    bytes_free(&save);
    return loading.skipped;
}

static void test_a_part_that_one_side_lacks_is_empty(void **state)
{
    (void)state;
    const struct {
        const struct part_row *writer, *reader;
        int64_t first, second;
        size_t skipped;
    } cases[] = {{one, both, 0, -2, 0},
                 {both, one, 0, -2, 1},
                 {later, both, 1, 0, 1},
                 {both, both, 1, -2, 0}};
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        struct owner from = {{1, "one"}, {-2, NULL}}, to = {0};
        assert_int_equal(pass(&from, cases[i].writer, &to, cases[i].reader), cases[i].skipped);
        assert_int_equal(to.first.number, cases[i].first);
        assert_int_equal(to.second.number, cases[i].second);
        parts_free(&to, both);
    }
}

static void test_sections_of_any_size_come_back(void **state)
{
    (void)state;
    random_seed(1);
    for (int round = 0; round < 300; round++) {
        size_t size = random_below(BIT(random_below(17)));
        struct owner from = {{(int64_t)random_below(UINT64_MAX), alloc_zeroed(size + 1, 1)},
                             {7, NULL}},
                     to = {0};
        for (size_t i = 0; i < size; i++)
            from.first.text[i] = (char)('a' + random_below(26));
        pass(&from, both, &to, both);
        assert_int_equal(to.first.number, from.first.number);
        assert_string_equal(to.first.text, from.first.text);
        assert_int_equal(to.second.number, 7);
        parts_free(&from, both);
        parts_free(&to, both);
    }
}

struct checked {
    uint32_t small;
    char *name;
    struct {
        double real;
        int32_t whole;
    } rows[3];
};

/* Returns whether the load was refused. */
static bool refuses(struct checked from)
{
    static const struct field checked[] = {FIELD(struct checked, small, .most = 3),
                                           FIELD(struct checked, name, .is_required = true),
                                           FIELD_EACH(struct checked, rows, .real),
                                           FIELD_EACH(struct checked, rows, .whole),
                                           {0}};
    struct bytes save = {0};
    struct checked to = {0};
    fields_save(&from, checked, &save);
    struct reader in = reader_of(save.data, save.size);
    fields_load(&to, checked, &in);
    for (size_t i = 0; i < 3 && !in.failed; i++) {
        assert_true(isnan(from.rows[i].real) ? isnan(to.rows[i].real)
                                             : to.rows[i].real == from.rows[i].real);
        assert_int_equal(to.rows[i].whole, from.rows[i].whole);
    }
    free(to.name);
    bytes_free(&save);
    return in.failed;
}

static void test_fields_come_back_unless_they_fail_their_checks(void **state)
{
    (void)state;
    assert_false(refuses((struct checked){3, "", {{NAN, -1}, {0, 0}, {-0.1, INT32_MAX}}}));
    assert_true(refuses((struct checked){.small = 4, .name = "a"}));
    assert_true(refuses((struct checked){.name = NULL}));
}

static void test_a_metric_that_one_side_lacks_is_unmeasured(void **state)
{
    (void)state;
    struct bytes save = {0};
    bytes_put(&save, BIT(USAGE_RSS_KB) | BIT(63));
    bytes_put_signed(&save, 100 - UNMEASURED);
    bytes_put_signed(&save, 5);
    struct reader in = reader_of(save.data, save.size);
    int64_t values[USAGE_FIELDS] = {0};
    usage_values_part.load(values, &(struct loading){.in = &in, .version = 1});
    assert_false(in.failed || reader_more(&in));
    for (unsigned field = 0; field < USAGE_FIELDS; field++)
        assert_int_equal(values[field], field == USAGE_RSS_KB ? 100 : UNMEASURED);
    bytes_free(&save);
}

static void test_a_job_says_that_it_has_parts_from_a_newer_version(void **state)
{
    (void)state;
    struct job *job = job_create(model);
    assert_int_equal(job_load(job, reader_of((uint8_t[]){4, '?', 1, 1, 9}, 5)), 0);
    assert_non_null(diagnostics_get(&job->diagnostics, "format"));
    job_destroy(job);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_part_that_one_side_lacks_is_empty),
        cmocka_unit_test(test_sections_of_any_size_come_back),
        cmocka_unit_test(test_fields_come_back_unless_they_fail_their_checks),
        cmocka_unit_test(test_a_metric_that_one_side_lacks_is_unmeasured),
        WITH_MODEL(test_a_job_says_that_it_has_parts_from_a_newer_version),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
