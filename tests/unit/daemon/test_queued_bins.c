/* Queued bins reach every series exactly, whenever they are asked for and however they are stored.
 */
#include <string.h>

#include "daemon/model/jobs/joining/lifecycle.h"
#include "daemon/model/jobs/recording/busy.h"
#include "daemon/model/jobs/recording/record.h"
#include "daemon/model/jobs/recording/watermark.h"
#include "tests/unit/daemon/support.h"

enum { MOST_PROCESSES = 12, SPAN_MS = 20000, WIDE_MS = 100 };

#define FIRST_MS floor_to(START_MS, 1000)

static struct actor {
    struct stream *stream;
    struct bin_queue queue;
    int64_t through_ms;
    struct bin expected[SPAN_MS];
} actors[MOST_PROCESSES];

static void refresh(struct stream *stream, enum refresh_depth depth)
{
    (void)depth;
    record_queued_bins(stream, stream->threads, &((struct actor *)stream->reader)->queue);
}

static void catch_up(struct actor *actor, int64_t now_ms)
{
    while (actor->through_ms < now_ms) {
        uint64_t left_ms = (uint64_t)min_i64(now_ms - actor->through_ms, QUEUE_SPAN_MS);
        struct equal_bins equal = {random_below(2) ? 1 : 1 + (uint32_t)random_below(left_ms),
                                   (uint32_t)random_below(3) * 333333, NS_PER_MS};
        if (random_below(50) > 0) { /* else no thread holds the board */
            record_equal_bins(actor->stream, actor->stream->threads, &actor->queue,
                              actor->through_ms, equal);
            for (uint32_t i = 0; i < equal.count; i++)
                actor->expected[actor->through_ms - FIRST_MS + i] =
                    (struct bin){equal.busy_ns, equal.alive_ns};
        }
        actor->through_ms += equal.count;
    }
    actor->stream->reported_ms[SOURCE_REGIONS] = now_ms;
}

static void assert_series(const struct series *series, const struct actor *first, size_t count,
                          int64_t bin_ms, int64_t until_ms)
{
    static struct bin bins[SPAN_MS];
    size_t length = (size_t)((until_ms - FIRST_MS) / bin_ms);
    series_read(series, FIRST_MS, bin_ms, length, bins);
    for (size_t i = 0; i < length; i++) {
        struct bin sum = {0};
        for (size_t a = 0; a < count; a++) {
            struct bin_run run = {0, 1, (size_t)bin_ms, first[a].expected + i * (size_t)bin_ms,
                                  NULL};
            struct bin part = bin_run_sum_from(&run, 0);
            sum = (struct bin){sum.busy_ns + part.busy_ns, sum.alive_ns + part.alive_ns};
        }
        assert_memory_equal(&bins[i], &sum, sizeof sum);
    }
}

static void assert_stored(const struct job *copy, size_t count, int64_t now_ms)
{
    for (int64_t bin_ms = WIDE_MS; bin_ms <= 1000; bin_ms *= 10) {
        assert_series(copy->busy[SOURCE_REGIONS], actors, count, bin_ms, now_ms);
        for (size_t a = 0; a < count; a++) {
            const struct process *process = copy->processes[a];
            assert_series(process->busy[SOURCE_REGIONS], actors + a, 1, bin_ms, now_ms);
            assert_series(process->streams[0]->threads[0].busy, actors + a, 1, bin_ms, now_ms);
        }
    }
}

static void store(struct job *job, struct job *copy)
{
    struct bytes save = {0};
    job_refresh(job, REFRESH_BINS);
    job_save(job, copy->process_count && random_below(8) ? SAVE_CHANGES : SAVE_WHOLE, &save);
    assert_int_equal(job_load(copy, reader_of(save.data, save.size)), 0);
    bytes_free(&save);
}

static void run_job(size_t count)
{
    model = make_model();
    memset(actors, 0, sizeof actors);
    for (size_t a = 0; a < count; a++) {
        struct stream *stream = join(model, (struct joiner){.pid = 1 + (uint32_t)a, .key = "k"});
        record_thread(stream, 0);
        stream->refresh = refresh;
        stream->reader = &actors[a];
        actors[a].stream = stream;
        actors[a].through_ms = START_MS;
    }
    struct job *job = model->running;
    struct job *copy = job_create(model);
    int64_t now_ms = START_MS;
    while (now_ms < FIRST_MS + SPAN_MS - 3000) {
        now_ms += 1 + (int64_t)random_below(random_below(40) ? 80 : 2500);
        for (size_t a = 0; a < count; a++)
            catch_up(&actors[a], now_ms);
        model_advance(model, now_ms);
        if (random_below(60) == 0) {
            job_advance(job);
            assert_int_equal(job->ready_ms, now_ms);
            assert_series(job->busy[SOURCE_REGIONS], actors, count, 1, now_ms);
            assert_series(model->all->busy[SOURCE_AUTO], actors, count, 1, now_ms);
        }
        if (random_below(15) == 0)
            store(job, copy);
    }
    store(job, copy);
    assert_stored(copy, count, now_ms);
    assert_int_equal(job->late_ns + model->all->late_ns, 0);
    job_destroy(copy);
    model_destroy(model);
}

TEST(every_series_has_the_bins_of_its_threads)
{
    static const size_t counts[] = {1, 1, 3, MOST_PROCESSES};
    for (size_t i = 0; i < sizeof counts / sizeof counts[0]; i++) {
        random_seed(i + 1);
        run_job(counts[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_series_has_the_bins_of_its_threads)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
