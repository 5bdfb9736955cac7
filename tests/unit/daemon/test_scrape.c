#include <math.h>
#include <stdlib.h>

#include "common/alloc.h"
#include "daemon/model/findings/scrape.h"
#include "daemon/model/jobs/joining/lifecycle.h"
#include "daemon/model/jobs/recording/busy.h"
#include "daemon/model/jobs/recording/record.h"
#include "tests/unit/daemon/support.h"

/* A figure of the only job on the page, or -1 if the page is empty. */
static double scrape(enum scrape_figure figure, int64_t now_ms)
{
    struct scrape_page page;
    scrape_page_build(&page, model, (struct view){0}, now_ms);
    assert_true(page.count <= 1);
    double value = page.count ? page.jobs[0].figure[figure] : -1;
    scrape_page_free(&page);
    return value;
}

static void work(struct stream *stream, enum frame_source source, int64_t second, uint64_t busy_ms)
{
    struct bin bin = {busy_ms * NS_PER_MS, NS_PER_S};
    int64_t start_ms = ceil_to(START_MS, 1000) + second * 1000;
    record_busy(stream, source, NULL, (struct bin_run){start_ms, 1000, 1, &bin, NULL});
}

static void evict(struct stream *stream, int64_t now_ms)
{
    scrape_keep(stream->process->job, now_ms);
    model_forget(model, stream->process->job);
}

TEST(final_values_stay_for_five_minutes_in_memory_or_out_of_it)
{
    const int64_t end_ms = START_MS + 5000;
    struct stream *stream = join(model, (struct joiner){.pid = 1});
    assert_true(isnan(scrape(SCRAPE_BUSY_S, START_MS + 10 * (int64_t)SCRAPE_KEEP_MS)));
    work(stream, SOURCE_REGIONS, 0, 250);
    finish(stream, STATE_FINISHED, 3, end_ms);
    assert_near(scrape(SCRAPE_BUSY_S, end_ms + 300000), 0.25, 1e-9);
    assert_near(scrape(SCRAPE_BUSY_S, end_ms + 300001), -1, 1e-9);

    evict(stream, end_ms + 2000);
    assert_near(scrape(SCRAPE_BUSY_S, end_ms + 300000), 0.25, 1e-9);
    assert_near(scrape(SCRAPE_EXIT_CODE, end_ms + 300000), 3, 1e-9);
    assert_near(scrape(SCRAPE_BUSY_S, end_ms + 300001), -1, 1e-9);
    assert_int_equal(model->kept_value_count, 0);
    assert_int_equal(model->counters.tallies_dropped, 0);
}

TEST(busy_time_holds_through_a_change_of_source_and_an_amendment)
{
    struct stream *stream = join(model, (struct joiner){.pid = 1});
    stream->sources = 0;
    work(stream, SOURCE_CPU, 0, 40); /* too brief to stay beside regions */
    assert_near(scrape(SCRAPE_BUSY_S, START_MS), 0.04, 1e-9);
    work(stream, SOURCE_REGIONS, 1, 10);
    assert_near(scrape(SCRAPE_BUSY_S, START_MS), 0.04, 1e-9);
    work(stream, SOURCE_REGIONS, 2, 1000);
    assert_near(scrape(SCRAPE_BUSY_S, START_MS), 1.01, 1e-9);
    record_amendment(stream, NULL, ceil_to(START_MS, 1000) + 3000, -2 * (int64_t)NS_PER_MS, false);
    assert_near(scrape(SCRAPE_BUSY_S, START_MS), 1.01, 1e-9);
    work(stream, SOURCE_REGIONS, 3, 500);
    assert_near(scrape(SCRAPE_BUSY_S, START_MS), 1.508, 1e-9);
}

TEST(a_key_that_is_used_again_shows_the_later_job)
{
    const int64_t later_ms = START_MS + MODEL_REJOIN_MS + 1;
    struct stream *first = join(model, (struct joiner){.pid = 1, .key = "k"});
    finish(first, STATE_FINISHED, 1, START_MS);
    evict(first, later_ms);
    struct stream *second = join(model, (struct joiner){.pid = 2, .key = "k", .at_ms = later_ms});
    assert_near(scrape(SCRAPE_PROCESSES, later_ms), 1, 1e-9);
    finish(second, STATE_FINISHED, 2, later_ms);
    assert_near(scrape(SCRAPE_EXIT_CODE, later_ms), 2, 1e-9);
}

TEST(a_crowd_of_one_users_jobs_does_not_displace_anothers)
{
    const uint32_t other = 7;
    for (uint32_t pid = 1; pid <= SCRAPE_MAX_JOBS + 10; pid++)
        join(model, (struct joiner){.pid = pid});
    finish(join(model, (struct joiner){.pid = 9999, .uid = other}), STATE_KILLED, -1, START_MS);

    struct scrape_page page;
    size_t others = 0;
    scrape_page_build(&page, model, (struct view){0}, START_MS);
    assert_int_equal(page.count, SCRAPE_MAX_JOBS);
    assert_int_equal(page.omitted, 11);
    for (size_t i = 0; i < page.count; i++)
        others += page.jobs[i].uid == other;
    assert_int_equal(others, 1);
    scrape_page_cut(&page, 2);
    assert_true(page.count == 2 && page.omitted == SCRAPE_MAX_JOBS + 9);
    assert_true(page.jobs[0].uid == other || page.jobs[1].uid == other);
    scrape_page_free(&page);

    scrape_page_build(&page, model, view_of_own(other), START_MS);
    assert_int_equal(page.count, 1);
    assert_int_equal(page.omitted, 0);
    scrape_page_free(&page);
}

TEST(kept_values_are_bounded_and_the_loss_is_counted)
{
    for (uint32_t pid = 1; pid <= SCRAPE_MAX_JOBS + 3; pid++) {
        struct stream *stream = join(model, (struct joiner){.pid = pid});
        finish(stream, STATE_FINISHED, 0, START_MS);
        evict(stream, START_MS);
    }
    assert_int_equal(model->kept_value_count, SCRAPE_MAX_JOBS);
    assert_int_equal(model->counters.tallies_dropped, 3);
}

static void assert_same_values(const struct scrape_values *kept, const struct scrape_values *live)
{
    assert_int_equal(kept->id, live->id);
    assert_int_equal(kept->uid, live->uid);
    assert_int_equal(kept->state, live->state);
    assert_int_equal(kept->end_ms, live->end_ms);
    assert_string_equal(kept->name, live->name);
    assert_string_equal(kept->key, live->key);
    assert_string_equal(kept->user, live->user);
    for (size_t i = 0; i < SCRAPE_FIGURES; i++)
        assert_true(isnan(live->figure[i]) ? isnan(kept->figure[i])
                                           : kept->figure[i] == live->figure[i]);
    for (size_t i = 0; i < SCRAPE_REGIONS; i++) {
        assert_string_equal(kept->regions[i].name ? kept->regions[i].name : "none",
                            live->regions[i].name ? live->regions[i].name : "none");
        assert_memory_equal(kept->regions[i].figure, live->regions[i].figure,
                            sizeof live->regions[i].figure);
    }
}

TEST(kept_values_are_those_that_their_job_last_showed)
{
    random_seed(1);
    for (uint32_t pid = 1; pid <= 300; pid++) {
        int64_t now_ms = START_MS + pid * (SCRAPE_KEEP_MS / 100);
        struct stream *stream =
            join(model, (struct joiner){.pid = pid, .uid = pid, .key = pid == 7 ? "k" : NULL});
        for (size_t i = random_below(SCRAPE_REGIONS + 3); i > 0; i--) {
            struct region *region = stream_region(stream, i);
            region->name = alloc_text((char[]){(char)('a' + i), '\0'});
            region->totals.count = 1 + random_below(1000);
            region->totals.self_ns = random_below(UINT64_C(1) << 50U);
        }
        work(stream, SOURCE_REGIONS, 0, random_below(1000));
        finish(stream, pid % 3 ? STATE_FINISHED : STATE_KILLED, (int)random_below(3) - 1, now_ms);

        struct scrape_page live;
        struct scrape_page kept;
        scrape_page_build(&live, model, view_of_own(pid), now_ms);
        evict(stream, now_ms);
        if (random_below(150) == 0)
            scrape_shrink(model, now_ms);
        scrape_page_build(&kept, model, view_of_own(pid), now_ms);
        assert_int_equal(kept.count, 1);
        assert_same_values(&kept.jobs[0], &live.jobs[0]);
        scrape_page_free(&live);
        scrape_page_free(&kept);

        scrape_page_build(&kept, model, (struct view){0}, now_ms);
        assert_int_equal(kept.count, pid < 101 ? pid : 101);
        assert_int_equal(model->kept_value_count, kept.count);
        scrape_page_free(&kept);
    }
    scrape_shrink(model, START_MS + 5 * (int64_t)SCRAPE_KEEP_MS);
    assert_int_equal(model->kept_values.capacity, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_MODEL(final_values_stay_for_five_minutes_in_memory_or_out_of_it),
        WITH_MODEL(busy_time_holds_through_a_change_of_source_and_an_amendment),
        WITH_MODEL(a_key_that_is_used_again_shows_the_later_job),
        WITH_MODEL(a_crowd_of_one_users_jobs_does_not_displace_anothers),
        WITH_MODEL(kept_values_are_bounded_and_the_loss_is_counted),
        WITH_MODEL(kept_values_are_those_that_their_job_last_showed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
