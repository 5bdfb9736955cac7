#include <string.h>

#include "cli/observe/backlog.h"
#include "proto/frames/frame.h"
#include "tests/unit/run/test.h"

enum { FRAME_BYTES = 10, CAPACITY = 100 };

/* Each frame carries its number as its type. Returns whether the stream broke. */
static bool append(struct backlog *backlog, int from, int until)
{
    bool ever_broken = false;
    for (int number = from; number < until; number++) {
        bool broken;
        struct frame_header header = {FRAME_BYTES, (uint16_t)number, 0};
        memcpy(backlog_append(backlog, FRAME_BYTES, &broken), &header, sizeof header);
        ever_broken |= broken;
    }
    return ever_broken;
}

static void assert_starts_at(const struct backlog *backlog, int number)
{
    struct frame_header header;
    memcpy(&header, backlog->bytes, sizeof header);
    assert_int_equal(header.type, number);
    assert_int_equal(backlog->first, number);
}

TEST(only_frames_sent_whole_are_released)
{
    char bytes[CAPACITY];
    struct backlog backlog = {.bytes = bytes, .capacity = CAPACITY};
    append(&backlog, 0, 5);
    backlog.sent = 25;
    backlog_acknowledge(&backlog, UINT64_MAX);
    assert_starts_at(&backlog, 2);
    assert_int_equal(backlog.sent, 5);
    backlog_acknowledge(&backlog, 1);
    assert_starts_at(&backlog, 2);
}

TEST(overflow_breaks_the_stream_only_if_it_loses_unsent_frames)
{
    char bytes[CAPACITY];
    struct backlog backlog = {.bytes = bytes, .capacity = CAPACITY};
    assert_false(append(&backlog, 0, 10));
    backlog.sent = 55;
    assert_false(append(&backlog, 10, 15));
    assert_starts_at(&backlog, 5);
    assert_true(append(&backlog, 15, 16));
    assert_starts_at(&backlog, 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_frames_sent_whole_are_released),
        cmocka_unit_test(overflow_breaks_the_stream_only_if_it_loses_unsent_frames),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
