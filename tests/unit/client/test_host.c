/* The library must not harm its host, whatever the host does. None of this needs a daemon. */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client-lib/src/host/clock.h"
#include "client-lib/src/host/proc.h"
#include "tests/unit/client/child.h"

static void use_everything(void)
{
    MILLIMON_SCOPE("scope");
    millimon_region region = millimon_region_define("flagged", MILLIMON_CPU | MILLIMON_MEMORY);
    millimon_begin(region);
    millimon_idle_begin();
    millimon_idle_end();
    millimon_end(region);
    millimon_stat_set("stat", 1);
    millimon_event(1);
    millimon_phase("phase");
    millimon_mark("mark");
    millimon_status();
    millimon_flush(0);
}

CHILD_TEST(errno_and_the_signal_mask_are_left_alone)
{
    errno = EDOM;
    use_everything();
    CHECK(millimon_flush(5) == -ETIMEDOUT && millimon_status() == -ENOTDIR);
    millimon_stop();
    CHECK(errno == EDOM);
    sigset_t blocked;
    CHECK(pthread_sigmask(SIG_BLOCK, NULL, &blocked) == 0 && !sigismember(&blocked, SIGINT));
}

CHILD_TEST(wild_arguments_do_no_harm)
{
    CHECK(millimon_start(&(millimon_options){0}) == -EINVAL);
    CHECK(millimon_start(&(millimon_options){.size = SIZE_MAX}) == -EINVAL);
    CHECK(millimon_start(&(millimon_options){sizeof(millimon_options), .sampling = 9}) == -EINVAL);
    CHECK(millimon_snapshot_capture(NULL) == -EINVAL);
    CHECK(millimon_region_define(NULL, ~0U) == REGION_OVERFLOW);
    millimon_end(7);
    millimon_idle_end();
    millimon_begin(UINT32_MAX);
    millimon_end(UINT32_MAX);
    millimon_stat_set(NULL, 0);
    millimon_phase(NULL);
    millimon_mark(NULL);
    millimon_wall_offset_set(INT64_MIN);
    millimon_event_record(UINT64_MAX, &(millimon_snapshot){INT64_MIN, INT64_MAX, 0, 0, 0, 0});
    CHECK(child_board(0)->errors == 2 && child_span_count(REGION_OVERFLOW) == 1);
    CHECK(millimon_start(NULL) == -EALREADY);
}

CHILD_TEST(a_disabled_library_opens_nothing)
{
    setenv("MILLIMON_DISABLE", "1", 1);
    use_everything();
    CHECK(!session_opened() && millimon_status() == -ESHUTDOWN);
}

CHILD_TEST(a_file_size_limit_raises_no_signal)
{
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 20, 1 << 20}) == 0);
    use_everything();
    CHECK(millimon_status() == -EFBIG);
}

CHILD_TEST(logging_to_a_broken_pipe_raises_no_signal)
{
    int ends[2];
    CHECK(pipe(ends) == 0 && dup2(ends[1], STDERR_FILENO) >= 0 && close(ends[0]) == 0);
    signal(SIGPIPE, SIG_DFL);
    setenv("MILLIMON_LOG", "1", 1);
    use_everything();
}

/* Until it sleeps: what it opens at its start has the lowest free number for a moment. */
static void await_helper(void)
{
    glob_t tasks;
    CHECK(glob("/proc/self/task/*", 0, NULL, &tasks) == 0);
    for (size_t i = 0; i < tasks.gl_pathc; i++) {
        int tid = (int)strtol(strrchr(tasks.gl_pathv[i], '/') + 1, NULL, 10);
        for (struct stat_line line;
             tid != getpid() && proc_read_stat(tid, &line) == 0 && line.state != 'S';)
            usleep(1000);
    }
    globfree(&tasks);
}

CHILD_TEST(closed_standard_streams_stay_closed)
{
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
    use_everything();
    await_helper();
    CHECK(fcntl(STDIN_FILENO, F_GETFD) < 0 && fcntl(STDOUT_FILENO, F_GETFD) < 0);
}

enum { REUSED_FDS = 32 };

static void check_reused_descriptors(void)
{
    for (int fd = 3; fd < REUSED_FDS; fd++)
        CHECK(lseek(fd, 0, SEEK_CUR) == 4);
}

CHILD_TEST(descriptors_that_the_host_reuses_are_left_to_it)
{
    use_everything();
    await_helper();
    int file = memfd_create("host", 0);
    CHECK(write(file, "1 2\n", 4) == 4);
    for (int fd = 3; fd < REUSED_FDS; fd++)
        CHECK(dup2(file, fd) == fd);
    use_everything();
    millimon_snapshot now;
    CHECK(millimon_snapshot_capture(&now) == 0 && now.rss_kb > 100);
    check_reused_descriptors();
    CHECK(child_run(check_reused_descriptors) == 0);
}

/* It must come first: a fork that runs the handlers could settle the family. */
TEST(children_of_clone_share_a_family_though_their_parent_never_started)
{
    if (EMULATED) /* MADV_WIPEONFORK is ignored */
        skip();
    struct frame_hello *hellos =
        mmap(NULL, 2 * sizeof *hellos, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < 2; i++) {
        if (syscall(SYS_clone, SIGCHLD, 0L, 0L, 0L, 0L) == 0) {
            setenv("MILLIMON_SOCKET", "/dev/null/none", 1);
            millimon_start(NULL);
            hellos[i] = session.hello.fixed;
            _exit(0);
        }
        assert_true(wait(NULL) > 0);
    }
    assert_memory_not_equal(hellos[0].id, hellos[1].id, FRAME_ID_BYTES);
    assert_memory_equal(hellos[0].family, hellos[1].family, FRAME_ID_BYTES);
}

static struct frame_hello parent_hello;

static void continue_in_child(void)
{
    CHECK(!session_opened());
    millimon_end(1);
    CHECK(millimon_start(NULL) == 0);
    CHECK(session.header->definitions_bytes == sizeof(struct frame_define) + strlen("kept"));
    millimon_begin(1);
    millimon_end(1);
    CHECK(child_span_count(1) == 1 && child_board(0)->errors == 0);
    CHECK(session.header->footprint.shared_kb < 16 * (unsigned)getpagesize() / 1024);
    CHECK(memcmp(session.hello.fixed.family, parent_hello.family, FRAME_ID_BYTES) == 0);
    CHECK(memcmp(session.hello.fixed.id, parent_hello.id, FRAME_ID_BYTES) != 0);
    /* An emulator makes up a process's own start. */
    CHECK(EMULATED || session.hello.fixed.parent_start_ticks == parent_hello.start_ticks);
    millimon_stop();
}

CHILD_TEST(a_forked_child_starts_afresh_with_the_same_names)
{
    millimon_begin(millimon_region_define("kept", 0));
    parent_hello = session.hello.fixed;
    CHECK(child_run(continue_in_child) == 0);
    CHECK(session.header->forked && session.header->state == SHARED_RUNNING);
    CHECK(child_board(0)->depth == 1 && child_span_count(1) == 0);
}

static atomic_int handled;

static void record_in_handler(__attribute__((unused)) int number)
{
    use_everything();
    handled++;
}

CHILD_TEST(signal_handlers_that_interrupt_the_library_are_turned_away)
{
    use_everything();
    millimon_region region = millimon_region_define("interrupted", 0);
    CHECK(sigaction(SIGPROF, &(struct sigaction){.sa_handler = record_in_handler}, NULL) == 0);
    CHECK(setitimer(ITIMER_PROF, &(struct itimerval){{0, 500}, {0, 500}}, NULL) == 0);
    uint64_t pairs = 0;
    for (; handled < 100; pairs++) {
        millimon_begin(region);
        if (pairs % 64 == 0)
            millimon_event(pairs);
        millimon_end(region);
    }
    signal(SIGPROF, SIG_IGN);
    CHECK(child_span_count(region) == pairs && child_board(0)->errors == 0);
    CHECK(session.header->refused > 0);
}

static void *record_while_cancelled(void *survived)
{
    pthread_cancel(pthread_self());
    use_everything();
    millimon_flush(2);
    *(bool *)survived = true;
    return NULL;
}

CHILD_TEST(no_call_is_a_cancellation_point)
{
    pthread_t thread;
    bool survived = false;
    CHECK(pthread_create(&thread, NULL, record_while_cancelled, &survived) == 0);
    pthread_join(thread, NULL);
    CHECK(survived);
}

CHILD_TEST(a_filling_journal_does_not_read_as_a_leak)
{
    millimon_snapshot before;
    millimon_snapshot after;
    millimon_event(0);
    CHECK(millimon_snapshot_capture(&before) == 0);
    for (uint64_t i = 0; i < 200000; i++)
        millimon_event_record(i, &before);
    CHECK(millimon_snapshot_capture(&after) == 0);
    CHECK(llabs(after.rss_kb - before.rss_kb) < 2048 && llabs(after.pss_kb - before.pss_kb) < 2048);
}

static int saved_memfd;

static void stop_and_exit(void)
{
    use_everything();
    /* The parent reads this process's header afterwards, as the daemon would. */
    CHECK(mmap(session.header, (size_t)getpagesize(), PROT_READ | PROT_WRITE,
               MAP_SHARED | MAP_FIXED, saved_memfd, 0) != MAP_FAILED);
    atexit(use_everything);
    millimon_stop();
    CHECK(session.header->state == SHARED_STOPPED);
    exit(7);
}

CHILD_TEST(exit_is_recorded_with_its_code_even_after_a_stop)
{
    saved_memfd = memfd_create("header", 0);
    CHECK(ftruncate(saved_memfd, getpagesize()) == 0);
    CHECK(child_run(stop_and_exit) == 7);
    const struct shared_header *header =
        mmap(NULL, (size_t)getpagesize(), PROT_READ, MAP_SHARED, saved_memfd, 0);
    CHECK(header != MAP_FAILED && header->state == SHARED_EXITED && header->exit_code == 7);
    CHECK(header->stop_ns > 0 && header->stop_ns < clock_now_ns());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(children_of_clone_share_a_family_though_their_parent_never_started),
        cmocka_unit_test(errno_and_the_signal_mask_are_left_alone),
        cmocka_unit_test(wild_arguments_do_no_harm),
        cmocka_unit_test(a_disabled_library_opens_nothing),
        cmocka_unit_test(a_file_size_limit_raises_no_signal),
        cmocka_unit_test(logging_to_a_broken_pipe_raises_no_signal),
        cmocka_unit_test(closed_standard_streams_stay_closed),
        cmocka_unit_test(descriptors_that_the_host_reuses_are_left_to_it),
        cmocka_unit_test(a_forked_child_starts_afresh_with_the_same_names),
        cmocka_unit_test(signal_handlers_that_interrupt_the_library_are_turned_away),
        cmocka_unit_test(no_call_is_a_cancellation_point),
        cmocka_unit_test(a_filling_journal_does_not_read_as_a_leak),
        cmocka_unit_test(exit_is_recorded_with_its_code_even_after_a_stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
