#include <errno.h>

#include "daemon/model/jobs/queries/region_table.h"
#include "daemon/model/jobs/recording/busy.h"
#include "daemon/model/jobs/recording/record.h"
#include "daemon/model/jobs/recording/record_regions.h"
#include "tests/unit/daemon/support.h"

static struct job *job_of(struct joiner joiner)
{
    return join(model, joiner)->process->job;
}

TEST(forks_children_and_keys_join_within_one_user)
{
    struct job *job = job_of((struct joiner){.pid = 1, .key = "k"});
    assert_ptr_equal(job_of((struct joiner){.pid = 2, .founder = 1}), job);
    assert_ptr_equal(job_of((struct joiner){.pid = 3, .parent = 2}), job);
    assert_ptr_equal(job_of((struct joiner){.pid = 4, .key = "k"}), job);
    assert_ptr_equal(join(model, (struct joiner){.pid = 4, .image = 1})->process,
                     job->processes[3]);
    assert_ptr_not_equal(job_of((struct joiner){.pid = 5, .parent = 1, .key = "other"}), job);
    assert_ptr_not_equal(
        job_of((struct joiner){.pid = 1, .founder = 1, .parent = 2, .key = "k", .uid = 7}), job);
}

TEST(an_ended_job_can_be_joined_for_a_while)
{
    struct stream *first = join(model, (struct joiner){.pid = 1, .key = "k"});
    struct job *job = first->process->job;
    finish(first, STATE_FINISHED, 0, START_MS);
    struct stream *second =
        join(model, (struct joiner){.pid = 2, .key = "k", .at_ms = START_MS + 1});
    assert_ptr_equal(second->process->job, job);
    assert_int_equal(job->info.life.state, STATE_RUNNING);
    finish(second, STATE_FINISHED, 0, START_MS + 2);
    assert_ptr_not_equal(
        job_of((struct joiner){.pid = 3, .key = "k", .at_ms = START_MS + 3 + MODEL_REJOIN_MS}),
        job);
}

TEST(a_job_takes_the_worst_ending_of_those_it_did_not_start)
{
    struct stream *child = join(model, (struct joiner){.pid = 3, .founder = 1, .key = "k"});
    struct stream *parent = join(model, (struct joiner){.pid = 1, .key = "k"});
    struct stream *peer = join(model, (struct joiner){.pid = 2, .key = "k"});
    finish(child, STATE_KILLED, UNMEASURED, START_MS + 9);
    finish(peer, STATE_FINISHED, 3, START_MS + 1);
    finish(parent, STATE_FINISHED, 0, START_MS + 2);
    const struct life *life = &peer->process->job->info.life;
    assert_true(life->state == STATE_FINISHED && life->exit_code == 3 &&
                life->end_ms == START_MS + 9);
}

TEST(one_user_cannot_use_up_everyones_processes)
{
    struct stream *stream = NULL;
    model->limits.processes_per_user = 1;
    join(model, (struct joiner){.pid = 1});
    assert_int_equal(try_join(model, (struct joiner){.pid = 2}, &stream), -EUSERS);
    assert_int_equal(try_join(model, (struct joiner){.pid = 2, .uid = 1}, &stream), 0);
    assert_int_equal(model->counters.losses[LOSS_processes_refused], 1);
}

static void copy_changes(struct job *from, struct job *to)
{
    struct bytes save = {0};
    job_save(from, SAVE_CHANGES, &save);
    assert_int_equal(job_load(to, reader_of(save.data, save.size)), 0);
    bytes_free(&save);
}

TEST(churn_is_folded_exactly_and_saved_changes_rebuild_the_job)
{
    model->limits.job_processes = 5;
    struct job *job = job_of((struct joiner){.pid = 1});
    struct job *copy = job_create(model);
    random_seed(1);
    for (uint32_t pid = 2; pid < 202; pid++) {
        struct stream *stream = join(model, (struct joiner){.pid = pid, .founder = 1});
        record_region_name(stream, 1, "work", 0);
        record_spans(stream, &(struct frame_span){.region = 1, .count = 2, .duration_ns = pid});
        struct event event = {pid, BIT(EVENT_TIME_MS) | BIT(EVENT_CPU_NS), {[EVENT_CPU_NS] = 10}};
        struct event_batch batch = batch_of(&event);
        record_events(stream, &batch, START_MS);
        record_phase(stream, 1, "phase", &stream->process->latest);
        record_usage(stream->process, &(struct usage_sample){START_MS + pid * 100, {pid}});
        record_busy(stream, SOURCE_REGIONS, record_thread(stream, 0),
                    (struct bin_run){START_MS + pid, 1, 1, &(struct bin){5, 9}, NULL});
        for (uint64_t marks = random_below(100); marks > 0; marks--)
            record_mark(stream->process, "mark", START_MS);
        if (random_below(3) == 0)
            copy_changes(job, copy);
        finish(stream, STATE_FINISHED, 0, START_MS);
    }
    copy_changes(job, copy);

    struct region_list table = region_table_build(copy, NULL);
    assert_true(copy->process_count == 5 && table.count == 1);
    assert_int_equal(table.rows[0].region.totals.total_ns, (2 + 201) * 200);
    assert_int_equal(table.rows[0].users.count, 200);
    assert_int_equal(job_cpu_ns(copy), 200 * 10);
    region_list_free(&table);

    struct bytes saves[2] = {{0}};
    job_save(job, SAVE_WHOLE, &saves[0]);
    job_save(copy, SAVE_WHOLE, &saves[1]);
    assert_int_equal(saves[0].size, saves[1].size);
    assert_memory_equal(saves[0].data, saves[1].data, saves[0].size);
    bytes_free(&saves[0]);
    bytes_free(&saves[1]);
    job_destroy(copy);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_MODEL(forks_children_and_keys_join_within_one_user),
        WITH_MODEL(an_ended_job_can_be_joined_for_a_while),
        WITH_MODEL(a_job_takes_the_worst_ending_of_those_it_did_not_start),
        WITH_MODEL(one_user_cannot_use_up_everyones_processes),
        WITH_MODEL(churn_is_folded_exactly_and_saved_changes_rebuild_the_job),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
