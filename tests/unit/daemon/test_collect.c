/* Jobs change between the turns in which a commit is collected. After each commit a copy of the
 * history, as a crash would leave it, must hold what was promised and nothing twice. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/model/jobs/joining/lifecycle.h"
#include "daemon/model/jobs/recording/busy.h"
#include "daemon/model/jobs/recording/record.h"
#include "daemon/model/jobs/recording/record_regions.h"
#include "daemon/store/collect.h"
#include "daemon/store/store.h"
#include "tests/unit/daemon/support.h"

enum { MANY_JOBS = 24, BUSY_JOBS = 64, RANKS = 3, COMMITS = 12, WORK_NS = 1000, TURN_US = 600 };
enum { BINS = 20, BIN_MS = 100 };

static const char *const files[] = {"history.db", "history.db-wal", "history.db-shm"};

struct history {
    char folder[sizeof "/tmp/mm-XXXXXX"];
    uv_loop_t loop;
    struct timeline timeline;
    struct store *store;
};

/* Counts are in units of work: one event and one bin each. */
static struct team {
    char key[16];
    uint64_t id;
    struct stream *ranks[RANKS]; /* NULL: none now */
    uint64_t done, urged, promised, stored;
    int64_t last_ms; /* of its latest work, or 0 */
} teams[MANY_JOBS];

static struct history live;
static size_t team_count, commits, changes_between_turns;
static uint32_t last_pid;
static uint64_t jobs_busy_ns[BINS]; /* summed over the jobs of a copy */
static bool disk_fails;

static void ignore(void *context)
{
    (void)context;
}

static void ignore_start(void *context, bool is_full)
{
    (void)context, (void)is_full;
}

static const char *claim(void *context)
{
    (void)context;
    return NULL;
}

static void make_folder(struct history *history)
{
    *history = (struct history){.folder = "/tmp/mm-XXXXXX"};
    assert_non_null(mkdtemp(history->folder));
}

static void open_history(struct history *history, struct model *into, void (*began)(void *, bool),
                         void (*ended)(void *))
{
    uv_loop_init(&history->loop);
    into->offset_ms = START_MS - (int64_t)uv_hrtime() / NS_PER_MS;
    struct store_options options = {.folder = history->folder,
                                    .retain_days = 30,
                                    .timeline = &history->timeline,
                                    .claim_folder = claim,
                                    .commit_began = began,
                                    .commit_ended = ended,
                                    .rested = ignore};
    history->store = store_open(&history->loop, into, &options);
    assert_non_null(history->store);
}

static void close_handle(uv_handle_t *handle, void *context)
{
    (void)context;
    uv_close(handle, NULL);
}

static void close_history(struct history *history)
{
    while (store_is_working(history->store))
        uv_run(&history->loop, UV_RUN_ONCE);
    store_stop(history->store);
    uv_walk(&history->loop, close_handle, NULL);
    uv_run(&history->loop, UV_RUN_DEFAULT);
    assert_int_equal(store_close(history->store), 0);
    uv_loop_close(&history->loop);
}

static void remove_folder(const struct history *history)
{
    int folder = open(history->folder, O_DIRECTORY | O_CLOEXEC);
    for (size_t i = 0; i < 3; i++)
        unlinkat(folder, files[i], 0);
    close(folder);
    assert_int_equal(rmdir(history->folder), 0);
}

static void copy_history(struct history *copy)
{
    make_folder(copy);
    for (size_t i = 0; i < 2; i++) {
        char from[64];
        char to[64];
        uv_fs_t request;
        snprintf(from, sizeof from, "%s/%s", live.folder, files[i]);
        snprintf(to, sizeof to, "%s/%s", copy->folder, files[i]);
        int status = uv_fs_copyfile(NULL, &request, from, to, 0, NULL);
        uv_fs_req_cleanup(&request);
        assert_true(status == 0 || (i > 0 && status == UV_ENOENT));
    }
}

static uint64_t work_in(const struct series *series)
{
    struct bin bins[2];
    series_read(series, floor_to(START_MS, 1000), 1000, 2, bins);
    return (bins[0].busy_ns + bins[1].busy_ns) / WORK_NS;
}

static void add_busy(const struct series *series, uint64_t busy_ns[BINS])
{
    struct bin bins[BINS];
    series_read(series, floor_to(START_MS, 1000), BIN_MS, BINS, bins);
    for (size_t i = 0; i < BINS; i++)
        busy_ns[i] += bins[i].busy_ns;
}

static int check_job(void *context, int error, struct job *job)
{
    struct team *team = context;
    uint64_t events = 0;
    for (size_t i = 0; error == 0 && i < job->process_count; i++) {
        struct events *each = &job->processes[i]->events;
        assert_int_equal(events_settle(each), 0);
        events += events_count(each);
    }
    assert_int_equal(error, 0);
    assert_int_equal(work_in(job->busy[SOURCE_REGIONS]), events);
    assert_in_range(events, team->promised, team->done);
    team->stored = events;
    add_busy(job->busy[SOURCE_REGIONS], jobs_busy_ns);
    return 0;
}

static void check_history(void)
{
    struct history copy;
    struct model *restored = make_model();
    copy_history(&copy);
    open_history(&copy, restored, ignore_start, ignore);
    uint64_t stored = 0, sum_busy_ns[BINS] = {0};
    memset(jobs_busy_ns, 0, sizeof jobs_busy_ns);
    for (struct team *team = teams; team < teams + team_count; team++) {
        team->stored = UINT64_MAX;
        store_with_job(copy.store, &(struct job_selector){.id = team->id}, check_job, team);
        while (team->stored == UINT64_MAX)
            uv_run(&copy.loop, UV_RUN_ONCE);
        stored += team->stored;
    }
    assert_int_equal(work_in(restored->all->busy[SOURCE_AUTO]), stored);
    assert_int_equal(work_in(restored->all->busy[SOURCE_REGIONS]), stored);
    add_busy(restored->all->busy[SOURCE_AUTO], sum_busy_ns);
    assert_memory_equal(sum_busy_ns, jobs_busy_ns, sizeof sum_busy_ns);
    close_history(&copy);
    remove_folder(&copy);
    model_destroy(restored);
}

static void on_began(void *context, bool is_full)
{
    (void)context, (void)is_full;
    for (size_t t = 0; t < team_count; t++)
        teams[t].promised = teams[t].urged;
}

static void on_ended(void *context)
{
    (void)context;
    check_history();
    commits++;
}

/* Each reading of regions uses up a turn. */
static void refresh(struct stream *stream, enum refresh_depth depth)
{
    (void)stream;
    if (depth > REFRESH_BINS && live.store->is_full)
        usleep(TURN_US);
}

static void recruit(struct team *team, struct stream **rank)
{
    *rank = join(model, (struct joiner){.pid = ++last_pid, .key = team->key});
    (*rank)->refresh = refresh;
    team->id = (*rank)->process->job->info.id;
}

static void work(struct team *team, struct stream *stream)
{
    struct event event = {++team->done, BIT(EVENT_TIME_MS), {0}};
    struct event_batch batch = batch_of(&event);
    record_events(stream, &batch, START_MS);
    /* An amendment takes back work that may be stored already, and this bin makes up for it. */
    bool amends = team->last_ms && random_below(3) == 0;
    if (amends)
        record_amendment(stream, NULL, team->last_ms + 1, -WORK_NS, false);
    team->last_ms = START_MS + (int64_t)random_below(1000);
    record_busy(stream, SOURCE_REGIONS, NULL,
                (struct bin_run){team->last_ms, 1, 1,
                                 &(struct bin){amends ? 2 * WORK_NS : WORK_NS, NS_PER_MS}, NULL});
}

/* As ingest does it: a flush, and the end of a process, make the job urgent. */
static void change(void)
{
    struct team *team = &teams[random_below(team_count)];
    struct stream **rank = &team->ranks[random_below(RANKS)];
    uint64_t chance = random_below(8);
    if (!*rank)
        recruit(team, rank);
    work(team, *rank);
    if (chance > 3)
        return;
    model_urge((*rank)->process->job);
    team->urged = team->done;
    if (chance > 0) {
        (*rank)->refresh = NULL;
        finish(*rank, STATE_FINISHED, 0, START_MS);
        *rank = NULL;
    }
    store_wake(live.store, true);
}

static void start_teams(size_t count)
{
    model->limits.job_processes = RANKS + 1;
    make_folder(&live);
    open_history(&live, model, on_began, on_ended);
    team_count = count;
    commits = changes_between_turns = 0;
    for (size_t t = 0; t < count; t++) {
        teams[t] = (struct team){0};
        snprintf(teams[t].key, sizeof teams[t].key, "%u", (unsigned)t);
        recruit(&teams[t], teams[t].ranks);
    }
    store_start(live.store);
}

static int fail_some_commits(void *context)
{
    size_t *tries = context;
    return disk_fails && ++*tries % 5 < 2;
}

static void run_teams(size_t count, bool fails)
{
    size_t tries = 0;
    start_teams(count);
    disk_fails = fails;
    sqlite3_commit_hook(live.store->database.sqlite, fail_some_commits, &tries);
    random_seed(count);
    while (commits < COMMITS || !live.store->collector) {
        bool is_collecting = live.store->collector;
        if (!is_collecting && random_below(3) == 0)
            store_commit(live.store, true);
        changes_between_turns += is_collecting;
        change();
        change();
        uv_run(&live.loop, UV_RUN_ONCE);
    }
    assert_true(changes_between_turns > 0);
    assert_int_equal(model->counters.store_errors > 0, fails);
    disk_fails = false;

    close_history(&live); /* in the middle of a round */
    for (size_t t = 0; t < count; t++)
        teams[t].promised = teams[t].done;
    check_history();
    remove_folder(&live);
}

TEST(the_stored_sum_is_that_of_one_stored_job)
{
    run_teams(1, false);
}

TEST(the_stored_sum_is_that_of_many_stored_jobs)
{
    run_teams(MANY_JOBS, false);
}

TEST(the_stored_sum_is_that_of_the_stored_jobs_after_failed_commits)
{
    run_teams(MANY_JOBS, true);
}

/* Every job's every region changes before each commit, so all fall due far faster than the budget's
 * floor would serve them. The batches are thrown away. */
static void check_turns(size_t count)
{
    enum { REGIONS = 4000, ROUNDS = 24 };
    struct stream *streams[BUSY_JOBS];
    make_folder(&live);
    open_history(&live, model, ignore_start, ignore);
    for (size_t t = 0; t < count; t++) {
        streams[t] = join(model, (struct joiner){.pid = ++last_pid});
        for (size_t region = 1; region < REGIONS; region++)
            record_region_name(streams[t], region, "a region", 0);
    }
    live.store->is_full = true;
    for (size_t round = 0; round < ROUNDS; round++) {
        for (size_t t = 0; t < count; t++)
            for (uint32_t region = 1; region < REGIONS; region++)
                record_spans(
                    streams[t],
                    &(struct frame_span){.region = region, .count = 1, .duration_ns = NS_PER_S});
        while (!collect_changes(live.store))
            continue;
        database_free_deferred(&live.store->batch);
        for (size_t t = 0; t < count; t++) {
            const struct stored *stored = stored_of(streams[t]->process->job);
            assert_in_range(stored->log_bytes, 0, 8 * stored->save_bytes);
        }
    }
    assert_true(live.store->trimmed_log > live.store->next_log / 2);
    close_history(&live);
    remove_folder(&live);
}

TEST(each_of_a_few_busy_jobs_gets_its_turn_to_be_saved_whole)
{
    check_turns(15);
}

TEST(each_of_many_busy_jobs_gets_its_turn_to_be_saved_whole)
{
    check_turns(BUSY_JOBS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_MODEL(the_stored_sum_is_that_of_one_stored_job),
        WITH_MODEL(the_stored_sum_is_that_of_many_stored_jobs),
        WITH_MODEL(the_stored_sum_is_that_of_the_stored_jobs_after_failed_commits),
        WITH_MODEL(each_of_a_few_busy_jobs_gets_its_turn_to_be_saved_whole),
        WITH_MODEL(each_of_many_busy_jobs_gets_its_turn_to_be_saved_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
