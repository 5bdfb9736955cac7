#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client-lib/src/boards/arena.h"
#include "client-lib/src/boards/journal.h"
#include "tests/unit/client/test.h"

/* Its size does not divide the ring's, so frames wrap at many different bytes. */
enum { FRAME_BYTES = 101, RING_FRAMES = SHARED_JOURNAL_BYTES / FRAME_BYTES, WRITERS = 3 };

static struct arena arena;
static struct shared_header *header;
static struct journal journal;

static int reset(__attribute__((unused)) void **state)
{
    arena_close(&arena);
    int error = arena_open(&arena, &header);
    journal_init(&journal, header);
    return error;
}

/* Even numbers are events. */
static bool append(uint64_t number)
{
    uint8_t frame[FRAME_BYTES];
    struct frame_event start = {
        {FRAME_BYTES, number % 2 ? FRAME_MARK : FRAME_EVENT, FRAME_NUMBERED}, number, 0};
    memset(frame, (uint8_t)number, sizeof frame);
    memcpy(frame, &start, sizeof start);
    return journal_append(&journal, frame, sizeof frame) == 1;
}

static uint64_t number_of(const uint8_t *frame)
{
    struct frame_event start;
    memcpy(&start, frame, sizeof start);
    assert_int_equal(start.header.size, FRAME_BYTES);
    assert_int_equal(frame[FRAME_BYTES - 1], (uint8_t)start.number);
    return start.number;
}

static void assert_holds(uint64_t first, uint64_t end)
{
    const struct journal_tail *shared = &header->tails[header->tail_turn % 2];
    assert_int_equal(shared->sequence, first);
    assert_int_equal(shared->events, (first + 1) / 2);
    assert_int_equal(shared->position, first * FRAME_BYTES);
    uint8_t buffer[4096];
    struct journal_mark tail;
    for (size_t size = 1; size;) {
        size = journal_read(&journal, first * FRAME_BYTES, journal_head(&journal), buffer,
                            sizeof buffer, &tail);
        for (size_t offset = 0; offset < size; offset += FRAME_BYTES)
            assert_int_equal(number_of(buffer + offset), first++);
    }
    assert_int_equal(first, end);
}

static int64_t assert_resident_size_known(void)
{
    static unsigned char pages[SHARED_JOURNAL_BYTES / 4096];
    assert_int_equal(mincore(journal.ring, SHARED_JOURNAL_BYTES, pages), 0);
    int64_t resident_kb = 0;
    for (size_t i = 0; i < SHARED_JOURNAL_BYTES / journal.page_bytes; i++)
        resident_kb += pages[i] & 1U ? getpagesize() / 1024 : 0;
    assert_int_equal(journal.resident_bytes / 1024, resident_kb);
    return resident_kb;
}

TEST(a_full_ring_drops_its_oldest_frames)
{
    unsigned wakes = 0;
    for (uint64_t i = 0; i < 3 * RING_FRAMES + 10; i++)
        wakes += append(i);
    assert_holds(2 * RING_FRAMES + 10, 3 * RING_FRAMES + 10);
    assert_int_equal(wakes, 3 * 16);
}

TEST(an_acknowledgement_moves_the_tail_forward_and_no_further_than_the_head)
{
    for (uint64_t i = 0; i < 5000; i++)
        append(i);
    journal_acknowledge(&journal, 3001);
    journal_acknowledge(&journal, 7);
    assert_holds(3001, 5000);
    journal_acknowledge(&journal, UINT64_MAX);
    assert_holds(5000, 5000);
}

TEST(acknowledged_pages_are_given_back)
{
    if (EMULATED) /* MADV_REMOVE is ignored */
        skip();
    static const uint64_t batches[] = {10, 5000, RING_FRAMES - 3000, 2 * RING_FRAMES, 700};
    uint64_t count = 0;
    for (size_t i = 0; i < sizeof batches / sizeof *batches; i++) {
        for (uint64_t end = count + batches[i]; count < end; count++)
            append(count);
        journal_measure_begin(&journal);
        int64_t before_kb = assert_resident_size_known();
        journal_acknowledge(&journal, count - 5);
        assert_int_equal(assert_resident_size_known(), before_kb);
        journal_measure_end(&journal);
        journal_acknowledge(&journal, count - 5);
        assert_in_range(assert_resident_size_known(), 4, 256);
        assert_holds(count - 5, count);
    }
}

static void *write_frames(void *first)
{
    for (uint64_t i = 0; i < RING_FRAMES; i++)
        append(*(uint64_t *)first + i);
    return NULL;
}

TEST(each_writers_frames_arrive_whole_and_in_order)
{
    pthread_t writers[WRITERS];
    uint64_t first[WRITERS];
    uint64_t next[WRITERS];
    for (int i = 0; i < WRITERS; i++) {
        first[i] = next[i] = (uint64_t)i * RING_FRAMES;
        assert_int_equal(pthread_create(&writers[i], NULL, write_frames, &first[i]), 0);
    }
    for (uint64_t sequence = 0; sequence < WRITERS * RING_FRAMES;) {
        uint8_t buffer[16384];
        struct journal_mark tail;
        size_t size = journal_read(&journal, sequence * FRAME_BYTES, journal_head(&journal), buffer,
                                   sizeof buffer, &tail);
        sequence = tail.sequence > sequence ? tail.sequence : sequence;
        for (size_t offset = 0; offset < size; offset += FRAME_BYTES, sequence++) {
            uint64_t number = number_of(buffer + offset);
            assert_true(number >= next[number / RING_FRAMES]);
            next[number / RING_FRAMES] = number + 1;
        }
        journal_acknowledge(&journal, sequence);
    }
    for (int i = 0; i < WRITERS; i++)
        pthread_join(writers[i], NULL);
    assert_int_equal(journal_head(&journal), (uint64_t)WRITERS * RING_FRAMES * FRAME_BYTES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_full_ring_drops_its_oldest_frames, reset),
        cmocka_unit_test_setup(
            an_acknowledgement_moves_the_tail_forward_and_no_further_than_the_head, reset),
        cmocka_unit_test_setup(acknowledged_pages_are_given_back, reset),
        cmocka_unit_test_setup(each_writers_frames_arrive_whole_and_in_order, reset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
