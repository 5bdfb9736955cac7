/* What the library says on its socket, with the test in the daemon's place. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "client-lib/src/host/clock.h"
#include "tests/unit/client/child.h"

static struct sockaddr_un address = {.sun_family = AF_UNIX};
static int listener, peer;
static struct frame_resume stream; /* where the next numbered frame stands */
static union {
    struct frame_header header;
    struct frame_hello hello;
    struct frame_resume resume;
    struct frame_flush flush;
    struct frame_define define;
    struct frame_phase phase;
    struct {
        struct frame_event fixed;
        int64_t values[EVENT_FIELDS];
    } event;
    char bytes[FRAME_MAX_BYTES];
} frame;

static int reset(__attribute__((unused)) void **state)
{
    snprintf(address.sun_path, sizeof address.sun_path, "/tmp/millimon-stream-test-%d", getpid());
    unlink(address.sun_path);
    return 0;
}

static void listen_for_library(void)
{
    setenv("MILLIMON_SOCKET", address.sun_path, 1);
    listener = socket(AF_UNIX, SOCK_STREAM, 0);
    CHECK(bind(listener, (struct sockaddr *)&address, sizeof address) == 0);
    CHECK(listen(listener, 4) == 0);
}

static uint16_t next_frame(void)
{
    ssize_t size = sizeof frame.header;
    CHECK(recv(peer, frame.bytes, size, MSG_WAITALL) == size);
    CHECK(frame.header.size > size && frame.header.size < sizeof frame);
    CHECK(recv(peer, frame.bytes + size, frame.header.size - size, MSG_WAITALL) ==
          frame.header.size - size);
    frame.bytes[frame.header.size] = '\0';
    if (frame.header.type == FRAME_RESUME)
        stream = frame.resume;
    stream.sequence += frame.header.flags & FRAME_NUMBERED;
    stream.events += frame.header.type == FRAME_EVENT;
    return frame.header.type;
}

static void skip_to(uint16_t type)
{
    while (next_frame() != type)
        continue;
}

static void accept_library(void)
{
    peer = accept(listener, NULL, NULL);
    CHECK(next_frame() == FRAME_HELLO && (frame.hello.flags & HELLO_WITH_IDENTITY));
    struct frame_identity identity;
    CHECK(recv(peer, &identity, sizeof identity, MSG_WAITALL) == sizeof identity);
    CHECK(identity.header.type == FRAME_IDENTITY && identity.pid == (uint32_t)getpid());
}

static void *answer_flush(void *unused)
{
    skip_to(FRAME_FLUSH);
    struct frame_ack ack = {{sizeof ack, FRAME_ACK, 0}, stream.sequence, frame.flush.token};
    for (size_t i = 0; i < sizeof ack; i++)
        CHECK(write(peer, (char *)&ack + i, 1) == 1);
    return unused;
}

static void flush_and_acknowledge(void)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, answer_flush, NULL) == 0);
    CHECK(millimon_flush(-1) == 0);
    pthread_join(thread, NULL);
}

CHILD_TEST(a_connection_opens_with_hello_segment_definitions_and_resume)
{
    listen_for_library();
    setenv("MILLIMON_JOB_KEY", "key", 1);
    CHECK(millimon_region_define("early", MILLIMON_CPU) == 1);
    CHECK(millimon_start(&(millimon_options){sizeof(millimon_options), .job_name = "job"}) == 0);
    CHECK(millimon_status() == 0);
    accept_library();
    CHECK(memcmp(frame.bytes + sizeof frame.hello, "job\0key\0test_", 13) == 0);
    if (!EMULATED) /* an emulator makes up a process's own start */
        CHECK(frame.hello.start_ticks && clock_now_ns() - frame.hello.start_ns < 60 * NS_PER_S);
    CHECK(next_frame() == FRAME_SEGMENT);
    CHECK(next_frame() == FRAME_REGION && frame.define.index == 1);
    CHECK(frame.define.detail == REGION_CPU);
    CHECK(next_frame() == FRAME_RESUME && stream.sequence == 0);
    CHECK(next_frame() == FRAME_USAGE);
}

CHILD_TEST(an_event_carries_what_was_measured_and_every_stat)
{
    listen_for_library();
    millimon_stat_set("tracks", -5);
    millimon_snapshot now;
    CHECK(millimon_snapshot_capture(&now) == 0 && now.pss_kb > 0 && now.vmem_kb >= now.rss_kb);
    millimon_wall_offset_set(now.wall_ns - 70);
    millimon_event_record(9, &(millimon_snapshot){30, now.wall_ns, -1, 40, -2, 0});
    accept_library();
    skip_to(FRAME_STAT);
    skip_to(FRAME_EVENT);
    int64_t expected[] = {now.wall_ns - clock_unix_offset_ns(), 70, 30, 40, 0, -5};
    CHECK(frame.event.fixed.number == 9);
    CHECK(frame.event.fixed.present == (0xffU ^ 1U << EVENT_VMEM_KB ^ 1U << EVENT_PSS_KB));
    CHECK(memcmp(frame.event.values, expected, sizeof expected) == 0);
}

CHILD_TEST(a_new_connection_resumes_after_the_last_acknowledgement)
{
    listen_for_library();
    millimon_phase("kept");
    millimon_event(1);
    accept_library();
    flush_and_acknowledge();
    millimon_event(2);
    skip_to(FRAME_EVENT);
    close(peer);
    accept_library();
    CHECK(next_frame() == FRAME_SEGMENT);
    CHECK(next_frame() == FRAME_PHASE && frame.phase.ordinal == 1);
    CHECK(next_frame() == FRAME_RESUME && stream.events == 1);
    skip_to(FRAME_EVENT);
    CHECK(frame.event.fixed.number == 2);
    flush_and_acknowledge();
}

CHILD_TEST(a_stalled_daemon_is_told_exactly_what_it_missed)
{
    enum { EVENTS = 400000 };
    listen_for_library();
    for (uint64_t i = 1; i <= EVENTS; i++)
        millimon_event_record(i, NULL);
    CHECK(millimon_flush(20) == -ETIMEDOUT);
    accept_library();
    uint64_t received = 0;
    for (; stream.events < EVENTS; received++) {
        skip_to(FRAME_EVENT);
        CHECK(frame.event.fixed.number == stream.events);
    }
    CHECK(received > EVENTS / 2 && received < EVENTS);
}

CHILD_TEST(a_refusal_is_reported_at_once)
{
    listen_for_library();
    millimon_event(1);
    accept_library();
    struct frame_error refusal = {{sizeof refusal, FRAME_ERROR, 0}, .code = EUSERS};
    CHECK(write(peer, &refusal, sizeof refusal) == sizeof refusal);
    close(peer);
    CHECK(millimon_flush(-1) == -EUSERS);
    CHECK(millimon_status() == -EUSERS);
}

CHILD_TEST(stop_hands_over_to_a_daemon_that_has_just_arrived)
{
    CHECK(chdir("/tmp") == 0);
    unsetenv("MILLIMON_SOCKET");
    millimon_options options = {sizeof options, .socket_path = address.sun_path + strlen("/tmp/")};
    CHECK(millimon_start(&options) == 0 && millimon_status() == -ENOENT);
    CHECK(chdir("/") == 0);
    millimon_phase("last");
    listener = socket(AF_UNIX, SOCK_STREAM, 0);
    CHECK(bind(listener, (struct sockaddr *)&address, sizeof address) == 0);
    CHECK(listen(listener, 4) == 0);
    millimon_stop();
    accept_library();
    CHECK(next_frame() == FRAME_SEGMENT);
    skip_to(FRAME_PHASE);
    skip_to(FRAME_PHASE);
    CHECK(frame.header.size == sizeof frame.phase && frame.phase.ordinal == 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(
            a_connection_opens_with_hello_segment_definitions_and_resume, reset, reset),
        cmocka_unit_test_setup_teardown(an_event_carries_what_was_measured_and_every_stat, reset,
                                        reset),
        cmocka_unit_test_setup_teardown(a_new_connection_resumes_after_the_last_acknowledgement,
                                        reset, reset),
        cmocka_unit_test_setup_teardown(a_stalled_daemon_is_told_exactly_what_it_missed, reset,
                                        reset),
        cmocka_unit_test_setup_teardown(a_refusal_is_reported_at_once, reset, reset),
        cmocka_unit_test_setup_teardown(stop_hands_over_to_a_daemon_that_has_just_arrived, reset,
                                        reset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
