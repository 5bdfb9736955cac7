#include "daemon/model/jobs/queries/summary.h"
#include "daemon/model/jobs/recording/busy.h"
#include "daemon/model/jobs/recording/record.h"
#include "daemon/model/jobs/recording/watermark.h"
#include "tests/unit/daemon/support.h"

static struct stream *stream;
static struct job *job;

static int set_up(void **state)
{
    set_up_model(state);
    stream = join(model, (struct joiner){.pid = 1});
    job = stream->process->job;
    return 0;
}

/* Half busy, in milliseconds from the start. */
static void report(struct stream *from, enum frame_source source, int64_t start_ms, int64_t end_ms)
{
    uint64_t alive_ns = (uint64_t)((end_ms - start_ms) * NS_PER_MS);
    record_busy(from, source, NULL,
                (struct bin_run){START_MS + start_ms, end_ms - start_ms, 1,
                                 &(struct bin){alive_ns / 2, alive_ns}, NULL});
}

static struct summary ask(struct job *of, int64_t since_ms, int64_t bin_ms, size_t points)
{
    struct summary summary;
    summary_plan(
        of, NULL,
        &(struct summary_request){since_ms, SUMMARY_UNSET, bin_ms, points, SOURCE_AUTO, 0, false},
        0, &summary);
    return summary;
}

TEST(bins_wait_for_the_slowest_source_but_not_for_ever)
{
    struct stream *slow = join(model, (struct joiner){.pid = 2, .founder = 1});
    report(stream, SOURCE_REGIONS, 0, 3000);
    report(slow, SOURCE_REGIONS, 0, 40);
    model_advance(model, START_MS + 1000);
    assert_int_equal(ask(job, 0, 0, 0).next_ms, START_MS + 40);
    model_advance(model, START_MS + 3000);
    assert_int_equal(ask(job, 0, 0, 0).next_ms, START_MS + 3000 - MODEL_PATIENCE_MS);

    assert_int_equal(job->late_ns, 0);
    report(slow, SOURCE_REGIONS, 40, 3000);
    assert_int_equal(job->late_ns, (3000 - MODEL_PATIENCE_MS - 40) * NS_PER_MS / 2);
}

TEST(a_source_whose_socket_has_closed_holds_nothing_back)
{
    stream->detached = true;
    model_advance(model, START_MS + 500);
    assert_int_equal(model->all->ready_ms, START_MS + 500 - MODEL_MARGIN_MS);
}

TEST(a_running_job_serves_whole_bins_and_an_ended_one_its_last_part)
{
    report(stream, SOURCE_REGIONS, 0, 2000);
    model_advance(model, START_MS + 2000);
    struct summary live = ask(job, 0, 500, 0);
    assert_int_equal(live.start_ms, floor_to(START_MS, 500));
    assert_int_equal(live.next_ms, floor_to(START_MS + 2000, 500));
    assert_false(live.ended);
    assert_int_equal(ask(job, SUMMARY_UNSET, 0, 0).count, SUMMARY_DEFAULT_BINS);

    finish(stream, STATE_FINISHED, 0, START_MS + 2000);
    struct summary rest = ask(job, live.next_ms, 500, 0);
    assert_true(rest.count == 1 && rest.ended);
    struct summary nothing = ask(job, rest.next_ms, 500, 0);
    assert_true(nothing.count == 0 && nothing.ended && nothing.next_ms == rest.next_ms);
}

TEST(points_cover_any_range_in_one_reply)
{
    const int64_t life_ms = INT64_C(3) * 3600000;
    for (int64_t at_ms = 0; at_ms < life_ms; at_ms += 3600000)
        report(stream, SOURCE_REGIONS, at_ms, at_ms + 3600000);
    finish(stream, STATE_FINISHED, 0, START_MS + life_ms);
    random_seed(1);
    for (int i = 0; i < 2000; i++) {
        int64_t since_ms = START_MS + life_ms - 1 - (int64_t)random_below(BIT(random_below(24)));
        size_t points = 1 + random_below(BIT(random_below(12)));
        struct summary summary = ask(job, since_ms, 0, points);
        int64_t unused_ms = 0;
        assert_true(summary.count <= points && summary.ended && summary.start_ms <= since_ms);
        assert_int_equal(summary.start_ms % summary.bin_ms, 0);
        assert_int_equal(
            summary.bin_ms % series_width_ms(summary.series, summary.start_ms, &unused_ms), 0);
    }
}

TEST(the_sum_takes_each_jobs_own_source_once)
{
    struct stream *plain = join(model, (struct joiner){.pid = 2});
    plain->sources = 0;
    report(stream, SOURCE_REGIONS, 0, 10);
    report(stream, SOURCE_CPU, 0, 10);
    report(plain, SOURCE_CPU, 0, 10);
    model_advance(model, START_MS + 100);
    assert_int_equal(ask(job, 0, 0, 0).source, SOURCE_REGIONS);
    assert_int_equal(ask(plain->process->job, 0, 0, 0).source, SOURCE_CPU);

    struct summary sum = ask(model->all, 0, 0, 0);
    struct bin first;
    series_read(sum.series, sum.start_ms, 1, 1, &first);
    assert_int_equal(sum.source, SOURCE_AUTO);
    assert_int_equal(first.busy_ns, NS_PER_MS);
    assert_int_equal(bin_uchar(first), 100);
}

#define WITH_JOB(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down_model)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_JOB(bins_wait_for_the_slowest_source_but_not_for_ever),
        WITH_JOB(a_running_job_serves_whole_bins_and_an_ended_one_its_last_part),
        WITH_JOB(a_source_whose_socket_has_closed_holds_nothing_back),
        WITH_JOB(points_cover_any_range_in_one_reply),
        WITH_JOB(the_sum_takes_each_jobs_own_source_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
