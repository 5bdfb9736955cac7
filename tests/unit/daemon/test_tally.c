#include <math.h>
#include <stdlib.h>

#include "daemon/model/alloc.h"
#include "daemon/model/busy.h"
#include "daemon/model/record.h"
#include "daemon/model/tally.h"
#include "tests/unit/daemon/support.h"

/* A figure of the only job on the page, or -1 if the page is empty. */
static double scrape(enum tally_figure figure, int64_t now_ms)
{
    struct tally_page page;
    tally_page_build(&page, model, NULL, now_ms);
    assert_true(page.count <= 1);
    double value = page.count ? page.tallies[0]->figure[figure] : -1;
    tally_page_free(&page);
    return value;
}

static void work(struct stream *stream, enum frame_source source, int64_t second, uint64_t busy_ms)
{
    struct bin bin = {busy_ms * NS_PER_MS, NS_PER_S};
    int64_t start_ms = ceil_to(START_MS, 1000) + second * 1000;
    record_busy(stream, source, NULL, (struct bin_run){start_ms, 1000, 1, &bin});
}

static void evict(struct stream *stream, int64_t now_ms)
{
    tallies_keep(stream->process->job, now_ms);
    model_forget(model, stream->process->job);
}

TEST(final_values_stay_for_five_minutes_in_memory_or_out_of_it)
{
    const int64_t end_ms = START_MS + 5000;
    struct stream *stream = join(model, (struct joiner){.pid = 1});
    assert_true(isnan(scrape(TALLY_BUSY_S, START_MS + 10 * (int64_t)TALLY_KEEP_MS)));
    work(stream, SOURCE_REGIONS, 0, 250);
    finish(stream, STATE_FINISHED, 3, end_ms);
    assert_near(scrape(TALLY_BUSY_S, end_ms + 300000), 0.25, 1e-9);
    assert_near(scrape(TALLY_BUSY_S, end_ms + 300001), -1, 1e-9);

    evict(stream, end_ms + 2000);
    assert_near(scrape(TALLY_BUSY_S, end_ms + 300000), 0.25, 1e-9);
    assert_near(scrape(TALLY_EXIT_CODE, end_ms + 300000), 3, 1e-9);
    assert_near(scrape(TALLY_BUSY_S, end_ms + 300001), -1, 1e-9);
    assert_int_equal(model->tally_count, 0);
    assert_int_equal(model->counters.tallies_dropped, 0);
}

TEST(busy_time_holds_through_a_change_of_source_and_an_amendment)
{
    struct stream *stream = join(model, (struct joiner){.pid = 1});
    work(stream, SOURCE_CPU, 0, 900);
    assert_near(scrape(TALLY_BUSY_S, START_MS), 0.9, 1e-9);
    work(stream, SOURCE_REGIONS, 1, 100);
    assert_near(scrape(TALLY_BUSY_S, START_MS), 0.9, 1e-9);
    work(stream, SOURCE_REGIONS, 2, 1000);
    assert_near(scrape(TALLY_BUSY_S, START_MS), 1.1, 1e-9);
    record_amendment(stream, NULL, ceil_to(START_MS, 1000) + 3000, -2 * (int64_t)NS_PER_MS, false);
    assert_near(scrape(TALLY_BUSY_S, START_MS), 1.1, 1e-9);
    work(stream, SOURCE_REGIONS, 3, 500);
    assert_near(scrape(TALLY_BUSY_S, START_MS), 1.598, 1e-9);
}

TEST(a_key_that_is_used_again_shows_the_later_job)
{
    const int64_t later_ms = START_MS + MODEL_REJOIN_MS + 1;
    struct stream *first = join(model, (struct joiner){.pid = 1, .key = "k"});
    finish(first, STATE_FINISHED, 1, START_MS);
    evict(first, later_ms);
    struct stream *second = join(model, (struct joiner){.pid = 2, .key = "k", .at_ms = later_ms});
    assert_near(scrape(TALLY_PROCESSES, later_ms), 1, 1e-9);
    finish(second, STATE_FINISHED, 2, later_ms);
    assert_near(scrape(TALLY_EXIT_CODE, later_ms), 2, 1e-9);
}

TEST(a_crowd_of_one_users_jobs_does_not_displace_anothers)
{
    const uint32_t other = 7;
    for (uint32_t pid = 1; pid <= TALLY_MAX_JOBS + 10; pid++)
        join(model, (struct joiner){.pid = pid});
    finish(join(model, (struct joiner){.pid = 9999, .uid = other}), STATE_KILLED, -1, START_MS);

    struct tally_page page;
    size_t others = 0;
    tally_page_build(&page, model, NULL, START_MS);
    assert_int_equal(page.count, TALLY_MAX_JOBS);
    assert_int_equal(page.omitted, 11);
    for (size_t i = 0; i < page.count; i++)
        others += page.tallies[i]->info.uid == other;
    assert_int_equal(others, 1);
    tally_page_free(&page);

    tally_page_build(&page, model, &other, START_MS);
    assert_int_equal(page.count, 1);
    assert_int_equal(page.omitted, 0);
    tally_page_free(&page);
}

TEST(kept_tallies_are_bounded_and_the_loss_is_counted)
{
    for (uint32_t pid = 1; pid <= TALLY_MAX_JOBS + 3; pid++) {
        struct stream *stream = join(model, (struct joiner){.pid = pid});
        finish(stream, STATE_FINISHED, 0, START_MS);
        evict(stream, START_MS);
    }
    assert_int_equal(model->tally_count, TALLY_MAX_JOBS);
    assert_int_equal(model->counters.tallies_dropped, 3);
}

TEST(packing_changes_no_tally)
{
    random_seed(1);
    for (uint32_t pid = 1; pid <= 300; pid++) {
        int64_t now_ms = START_MS + pid * (TALLY_KEEP_MS / 100);
        struct stream *stream = join(model, (struct joiner){.pid = pid});
        struct region *region = stream_region(stream, 1);
        region->name = alloc_text("step");
        region->totals.count = pid % 2 ? pid : 0;
        finish(stream, STATE_FINISHED, 0, now_ms);
        evict(stream, now_ms);
        if (random_below(5) == 0)
            tallies_pack(model);

        size_t count = 0;
        for (const struct tally *tally = model->tallies; tally; tally = tally->next) {
            uint64_t id = pid - model->tally_count + ++count;
            assert_int_equal(strtoull(tally->info.key, NULL, 10), id);
            assert_string_equal(tally->info.host, model->host);
            assert_near(tally->regions[0].calls, id % 2 ? (double)id : 0, 1e-9);
            assert_string_equal(tally->regions[0].name ? tally->regions[0].name : "",
                                id % 2 ? "step" : "");
        }
        assert_int_equal(count, pid < 101 ? pid : 101);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_MODEL(final_values_stay_for_five_minutes_in_memory_or_out_of_it),
        WITH_MODEL(busy_time_holds_through_a_change_of_source_and_an_amendment),
        WITH_MODEL(a_key_that_is_used_again_shows_the_later_job),
        WITH_MODEL(a_crowd_of_one_users_jobs_does_not_displace_anothers),
        WITH_MODEL(kept_tallies_are_bounded_and_the_loss_is_counted),
        WITH_MODEL(packing_changes_no_tally),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
