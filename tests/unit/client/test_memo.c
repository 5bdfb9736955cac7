/* Memoization profiles, as seen in the reports that they leave in the journal. */
#include <errno.h>
#include <fenv.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client-lib/memoiprof/MemoiProfiler.h"
#include "client-lib/src/memo/memo.h"
#include "tests/unit/client/child.h"

enum { THREADS = 4, THREAD_CALLS = 20000 };

static struct {
    struct frame_memo fixed;
    uint8_t rest[MEMO_MAX_FRAME_BYTES];
} newest;
static const struct frame_memo *const report = &newest.fixed;
static millimon_memo *shared;

/* TSan would otherwise sleep for a second as each child exits. */
const char *__tsan_default_options(void)
{
    return "atexit_sleep_ms=0";
}

/* Leaves the journal's last report in `newest`, and returns how many it holds. */
static unsigned read_reports(void)
{
    static uint8_t bytes[SHARED_JOURNAL_BYTES];
    struct journal_mark tail;
    size_t size = journal_read(&session.journal, 0, journal_head(&session.journal), bytes,
                               sizeof bytes, &tail);
    unsigned count = 0;
    struct frame_header header;
    for (size_t at = 0; at < size; at += header.size) {
        memcpy(&header, bytes + at, sizeof header);
        if (header.type == FRAME_MEMO) {
            memcpy(&newest, bytes + at, header.size);
            count++;
        }
    }
    return count;
}

static void finish(millimon_memo *memo)
{
    CHECK(millimon_memo_destroy(memo) == 0);
    CHECK(read_reports() > 0 && report->flags == MEMO_FINAL);
    CHECK(report->sampled == report->distinct + report->hits + report->untracked);
}

static bool row_is(unsigned index, uint64_t calls, uint64_t input)
{
    uint64_t row[4];
    memcpy(row, newest.rest + index * sizeof row, sizeof row);
    return index < report->top_count && row[0] == calls && row[2] == input;
}

/* By default a function from an int to a double. */
static millimon_memo_options completed(millimon_memo_options options)
{
    static const millimon_type types[] = {MILLIMON_INT, MILLIMON_DOUBLE};
    options.size = sizeof options;
    options.name = "f";
    options.types = options.types ? options.types : types;
    options.inputs = options.outputs = 1;
    return options;
}

static millimon_memo *create(millimon_memo_options options)
{
    options = completed(options);
    millimon_memo *memo;
    CHECK(millimon_memo_create(&options, &memo) == 0 && memo);
    return memo;
}

#define CREATE(...) create((millimon_memo_options){__VA_ARGS__})

static void call(millimon_memo *memo, int input, double output)
{
    millimon_memo_record(memo, (const void *[]){&input, &output});
}

CHILD_TEST(sampling_keeps_one_call_in_x)
{
    for (uint32_t mode = MILLIMON_SAMPLING_FIXED; mode <= MILLIMON_SAMPLING_RANDOM; mode++) {
        millimon_memo *memo = CREATE(.sampling = mode, .sampling_one_in = 10);
        for (int i = 0; i < 100000; i++)
            call(memo, i % 10, 0);
        finish(memo);
        CHECK(report->calls == 100000);
        if (mode == MILLIMON_SAMPLING_FIXED)
            CHECK(report->sampled == 10000 && report->distinct == 1);
        else /* six standard deviations */
            CHECK(report->sampled > 9430 && report->sampled < 10570 && report->distinct == 10);
    }
}

/* Among n equally likely inputs, a table of m slots holds m(1 - exp(-n/m)) once it is warm. */
CHILD_TEST(hit_rates_are_those_of_direct_mapped_tables_whatever_the_bound)
{
    enum { INPUTS = 4096, CALLS = 400000 };
    millimon_memo *memo = CREATE(.max_distinct = 100);
    for (unsigned i = 0; i < CALLS; i++)
        call(memo, (int)(sampler_random(1, i) % INPUTS), 0);
    finish(memo);
    CHECK(report->distinct == 100 && report->untracked > CALLS * 0.97);
    for (unsigned cache = 0; cache < MEMO_CACHES; cache++) {
        double slots = MEMO_CACHE_ENTRIES(cache);
        double held = slots * (1 - exp(-INPUTS / slots));
        CHECK(fabs((double)report->cache_hits[cache] / CALLS - held / INPUTS + held / CALLS) <
              0.02);
    }
}

CHILD_TEST(the_top_is_exact_though_its_inputs_come_last)
{
    millimon_memo *memo = CREATE(0);
    for (int input = 1; input <= 200; input++)
        for (int i = 0; i < input; i++)
            call(memo, input, 0);
    finish(memo);
    CHECK(report->distinct == 200 && report->inconsistent_calls == 0);
    for (unsigned i = 0; i < MEMO_MAX_TOP; i++)
        CHECK(row_is(i, 200 - i, 200 - i));
}

CHILD_TEST(culling_keeps_an_input_with_exactly_the_share)
{
    millimon_memo *memo = CREATE(.cull_percent = 2);
    for (int i = 0; i < 100; i++)
        call(memo, i < 97 ? 0 : i < 99 ? 1 : 2, 0);
    finish(memo);
    CHECK(report->distinct == 3 && report->top_count == 2 && row_is(0, 97, 0) && row_is(1, 2, 1));
}

CHILD_TEST(approximation_gives_the_largest_error)
{
    millimon_memo *memo = CREATE(.approximation_bits = 2);
    for (int i = 4; i < 12; i++)
        call(memo, i, i * i);
    finish(memo);
    CHECK(report->distinct == 2 && report->inconsistent_inputs == 2);
    CHECK(report->inconsistent_calls == 6);
    CHECK(report->max_error == 121 - 64 && report->max_relative_error == (49.0 - 16) / 49);

    memo = CREATE(.approximation_bits = 64,
                  .types = (millimon_type[]){MILLIMON_INT64, MILLIMON_INT64});
    for (int64_t i = INT64_MAX - 3; i < INT64_MAX; i++)
        millimon_memo_record(memo, (const void *[]){&i, &i});
    finish(memo);
    CHECK(report->distinct == 1 && report->max_error == 2);
}

CHILD_TEST(errno_and_the_floating_point_flags_are_left_alone)
{
    feclearexcept(FE_ALL_EXCEPT);
    errno = EDOM;
    millimon_memo *memo = CREATE(.cull_percent = 0.1, .path = "/dev/null/none");
    static const double outputs[] = {0.1, 0.3, NAN, -1e308};
    for (size_t i = 0; i < 4; i++)
        call(memo, 1, outputs[i]);
    CHECK(millimon_memo_destroy(memo) == -ENOTDIR && errno == EDOM);
#if defined(__x86_64__) || defined(__aarch64__)
    CHECK(!fetestexcept(FE_ALL_EXCEPT));
#endif
    CHECK(read_reports() && report->inconsistent_calls == 3 && isinf(report->max_error));
}

CHILD_TEST(each_period_sends_a_cumulative_report_but_never_a_flood)
{
    millimon_memo *memo = CREATE(.period_calls = 4);
    for (int i = 1; i <= 12; i++) {
        call(memo, i % 3, 0);
        CHECK(i % 4 || (read_reports() && report->sampled == (uint64_t)i && report->distinct == 3));
    }
    for (int i = 0; i < 100000; i++)
        call(memo, 0, 0);
    CHECK(read_reports() < 2500);
    finish(memo);
    CHECK(report->calls == 100012);
}

static int refusal(millimon_memo_options options)
{
    millimon_memo *memo;
    int error = millimon_memo_create(&options, &memo);
    CHECK(!error == !!memo);
    return error;
}

CHILD_TEST(bad_options_and_too_many_profiles_are_refused)
{
    const millimon_memo_options bad[] = {
        {.sampling = 3},
        {.approximation_bits = 65},
        {.cull_percent = 101},
        {.cull_percent = NAN},
        {.call_site_count = 1},
        {.max_distinct = UINT32_MAX},
        {.types = (millimon_type[]){MILLIMON_INT, (millimon_type)4}},
    };
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        CHECK(refusal(completed(bad[i])) == -EINVAL);
    millimon_memo_options options = {.size = sizeof options, .max_distinct = 1};
    CHECK(refusal(options) == -EINVAL);
    options.name = "constant";
    options.inputs = MILLIMON_MEMO_MAX_VALUES + 1;
    CHECK(refusal(options) == -E2BIG);
    options.inputs = 0;
    CHECK(millimon_start(NULL) == 0);
    CHECK(millimon_memo_create(&options, &shared) == 0);
    for (int i = 1; i < MEMO_MAX_PROFILES; i++)
        CHECK(refusal(options) == 0);
    CHECK(refusal(options) == -ENOSPC && session.header->refused == 1);
    millimon_memo_record(shared, NULL);
    CHECK(millimon_memo_destroy(shared) == 0 && refusal(options) == 0);
    millimon_memo_record(NULL, NULL);
    CHECK(millimon_memo_report(NULL) == 0 && millimon_memo_destroy(NULL) == 0);
}

CHILD_TEST(a_limit_on_file_size_is_an_error_and_no_signal)
{
    char folder[] = "/tmp/millimon-memo-XXXXXX";
    CHECK(mkdtemp(folder) && chdir(folder) == 0);
    millimon_memo *memo = CREATE(.path = "f");
    for (int i = 0; i < 1000; i++)
        call(memo, i, 0);
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_FSIZE, &limit) == 0);
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){40000, limit.rlim_max}) == 0);
    CHECK(millimon_memo_report(memo) == -EFBIG);
    CHECK(setrlimit(RLIMIT_FSIZE, &limit) == 0);
    finish(memo);
    CHECK(unlink("f") == 0 && unlink("f.index") == 0 && rmdir(folder) == 0);
}

static void *record_and_report(void *stop)
{
    for (int i = 0; i < THREAD_CALLS; i++) {
        call(shared, i % 1000, i % 1000);
        if (i % 2000)
            continue;
        CHECK(millimon_memo_report(shared) == 0);
        millimon_memo_options options = completed((millimon_memo_options){.max_distinct = 1});
        millimon_memo *own;
        CHECK(millimon_memo_create(&options, &own) == 0);
        call(own, i, 0);
        millimon_flush(0);
        if (stop && i == THREAD_CALLS / 2)
            millimon_stop();
        CHECK(millimon_memo_destroy(own) == 0);
    }
    return NULL;
}

static void run_threads(bool stop)
{
    shared = CREATE(.period_calls = 5000);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, record_and_report, stop ? threads : NULL) == 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

CHILD_TEST(counts_are_exact_from_several_threads)
{
    run_threads(false);
    finish(shared);
    CHECK(report->calls == THREADS * THREAD_CALLS && report->distinct == 1000);
    CHECK(report->inconsistent_calls == 0);
}

CHILD_TEST(one_thread_may_stop_while_others_record)
{
    run_threads(true);
    CHECK(millimon_memo_destroy(shared) == 0);
}

static MemoiProf *interrupted;

static void report_and_leave(int number)
{
    (void)number;
    mp_to_json(interrupted); /* NOLINT(bugprone-signal-handler,cert-sig30-c): under test */
    _exit(0);
}

/* Linked in place of getcwd, which creating a profile with a relative path calls. */
char *__wrap_getcwd(char *buffer, size_t size)
{
    if (interrupted)
        raise(SIGUSR1);
    return syscall(SYS_getcwd, buffer, size) < 0 ? NULL : buffer;
}

CHILD_TEST(a_handler_may_report_a_memoiprof_profile_during_its_first_call)
{
    CHECK(millimon_start(NULL) == 0); /* which a handler must not be the one to do */
    signal(SIGUSR1, report_and_leave);
    interrupted = mp_init("f()", "f", "no such folder/f", 0, 0);
    mp_inc(interrupted);
    CHECK(!"the handler ran");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sampling_keeps_one_call_in_x),
        cmocka_unit_test(hit_rates_are_those_of_direct_mapped_tables_whatever_the_bound),
        cmocka_unit_test(the_top_is_exact_though_its_inputs_come_last),
        cmocka_unit_test(culling_keeps_an_input_with_exactly_the_share),
        cmocka_unit_test(approximation_gives_the_largest_error),
        cmocka_unit_test(errno_and_the_floating_point_flags_are_left_alone),
        cmocka_unit_test(each_period_sends_a_cumulative_report_but_never_a_flood),
        cmocka_unit_test(bad_options_and_too_many_profiles_are_refused),
        cmocka_unit_test(a_limit_on_file_size_is_an_error_and_no_signal),
        cmocka_unit_test(counts_are_exact_from_several_threads),
        cmocka_unit_test(one_thread_may_stop_while_others_record),
        cmocka_unit_test(a_handler_may_report_a_memoiprof_profile_during_its_first_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
