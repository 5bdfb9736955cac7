/* Random stacks against a plain count, with and without a limit, and through saves. */

#include "daemon/model/calltree/stack_groups.h"
#include "daemon/model/jobs/lifecycle.h"
#include "tests/unit/daemon/support.h"

enum { SEEDS = 30, SAMPLES = 400, MAX_DEPTH = 7, FUNCTIONS = 5 };

static const char letters[] = "abcde";

struct expected {
    uint64_t all, self[FUNCTIONS], total[FUNCTIONS];
};

static void add_random_sample(struct job *job, struct expected *expected)
{
    struct frame_sample sample = {.weight = random_below(1000),
                                  .depth = 1 + (uint32_t)random_below(MAX_DEPTH)};
    sample.flags = sample.depth > 1 && random_below(8) == 0 ? SAMPLE_IS_CALL : 0;
    struct stack_level levels[MAX_DEPTH];
    uint64_t seen = 0, function = 0;
    for (uint32_t i = 0; i < sample.depth; i++) {
        function = random_below(FUNCTIONS);
        seen |= BIT(function);
        uint32_t line = (uint32_t)random_below(2);
        uint16_t flags = random_below(4) == 0 ? CALL_INLINED : 0;
        /* A label starts with its function's letter. */
        uint16_t label_bytes = random_below(8) == 0 ? 2 : 0;
        levels[i] = (struct stack_level){{line, line, 0, 1, 3, flags, label_bytes},
                                         &letters[function],
                                         "a.c",
                                         &letters[function]};
    }
    stacks_record(job, &sample, levels);
    if (sample.flags)
        return;
    expected->all += sample.weight;
    expected->self[function] += sample.weight;
    while (seen)
        expected->total[take_bit(&seen)] += sample.weight;
}

static void start(uint64_t seed, struct job **job)
{
    random_seed(seed);
    model = make_model();
    *job = join(model, (struct joiner){.pid = 1})->process->job;
}

static void test_functions_sum_as_a_plain_count_does(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct job *job;
        start(seed, &job);
        struct expected expected = {0};
        for (size_t i = 0; i < SAMPLES; i++)
            add_random_sample(job, &expected);
        struct stack_groups functions;
        stack_groups_build(&functions, &job->stacks, GROUP_FUNCTIONS, NULL);
        assert_int_equal(functions.count, FUNCTIONS);
        for (size_t i = 0; i < FUNCTIONS; i++) {
            const struct stack_group *group = &functions.list[i];
            assert_int_equal(group->self, expected.self[group->function[0] - 'a']);
            assert_int_equal(group->total, expected.total[group->function[0] - 'a']);
        }
        stack_groups_free(&functions);
        model_destroy(model);
    }
}

static void test_a_limit_loses_no_weight(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct job *job;
        start(seed, &job);
        model->limits.profile_nodes = 1 + random_below(200);
        struct expected expected = {0};
        for (size_t i = 0; i < SAMPLES; i++)
            add_random_sample(job, &expected);
        const struct stacks *stacks = &job->stacks;
        uint64_t placed = 0;
        for (uint32_t i = 0; i < stacks->places.count; i++)
            placed += stacks->nodes[i].samples;
        assert_int_equal(stacks->places.count, model->limits.profile_nodes);
        assert_int_equal(stacks->total, expected.all);
        assert_int_equal(placed + stacks->unplaced, expected.all);
        assert_true(stacks->truncated > 0 && stacks->truncated >= stacks->unplaced);
        model_destroy(model);
    }
}

static void assert_same(const struct stacks *a, const struct stacks *b)
{
    assert_true(a->total == b->total && a->truncated == b->truncated);
    assert_true(a->unplaced == b->unplaced && a->name_bytes == b->name_bytes);
    assert_int_equal(a->places.count, b->places.count);
    for (uint32_t i = 0; i < a->places.count; i++) {
        assert_memory_equal(&a->nodes[i].place, &b->nodes[i].place, sizeof a->nodes[i].place);
        assert_int_equal(a->nodes[i].samples, b->nodes[i].samples);
        assert_int_equal(a->nodes[i].calls, b->nodes[i].calls);
    }
    assert_true(a->names.count == b->names.count && a->label_bytes == b->label_bytes);
    for (uint32_t i = 0; i < a->names.count; i++) {
        assert_string_equal(intern_text(&a->names, i), intern_text(&b->names, i));
        assert_int_equal(a->labels[i], b->labels[i]);
    }
}

static void test_saves_restore_the_tree(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct job *job;
        start(seed, &job);
        model->limits.profile_nodes = 1 + random_below(1000);
        struct job *copy = job_create(model);
        for (size_t round = 0; round < 40; round++) {
            for (uint64_t left = random_below(20); left > 0; left--)
                add_random_sample(job, &(struct expected){0});
            bool whole = round == 0 || random_below(10) == 0;
            if (whole) {
                job_destroy(copy);
                copy = job_create(model);
            }
            struct bytes save = {0};
            job_save(job, whole ? SAVE_WHOLE : SAVE_CHANGES, &save);
            assert_int_equal(job_load(copy, reader_of(save.data, save.size)), 0);
            assert_same(&job->stacks, &copy->stacks);
            bytes_free(&save);
        }
        job_destroy(copy);
        model_destroy(model);
    }
}

static void test_a_damaged_save_fails_or_is_still_a_tree(void **state)
{
    (void)state;
    struct job *job;
    start(1, &job);
    for (size_t i = 0; i < 20; i++)
        add_random_sample(job, &(struct expected){0});
    struct bytes save = {0};
    stacks_part.save(&job->stacks, &(struct saving){.scope = SAVE_WHOLE, .out = &save});
    for (size_t i = 0; i < save.size; i++) {
        uint8_t sound = save.data[i];
        save.data[i] = (uint8_t)random_below(256);
        struct stacks copy = {0};
        struct reader in = reader_of(save.data, save.size);
        stacks_part.load(&copy, &(struct loading){.in = &in, .version = 1});
        for (uint32_t node = 0; node < copy.places.count; node++) {
            const struct stack_place *place = &copy.nodes[node].place;
            assert_true(place->parent == STACKS_ROOT || place->parent < node);
            assert_true(place->function < copy.names.count && place->file < copy.names.count);
            assert_true(copy.labels[place->function] < copy.names.count);
        }
        stacks_part.free(&copy);
        save.data[i] = sound;
    }
    bytes_free(&save);
    model_destroy(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_functions_sum_as_a_plain_count_does),
        cmocka_unit_test(test_a_limit_loses_no_weight),
        cmocka_unit_test(test_saves_restore_the_tree),
        cmocka_unit_test(test_a_damaged_save_fails_or_is_still_a_tree),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
