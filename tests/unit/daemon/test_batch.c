#include <string.h>

#include "daemon/model/events/batch.h"
#include "tests/unit/daemon/support.h"

static struct batch_room sent_room, read_room;

static uint64_t random_bits(unsigned width)
{
    uint64_t bits = random_below(BIT(32)) << 32U | random_below(BIT(32));
    return width ? bits >> (64 - width) : 0;
}

static void wander(int64_t *values, size_t count, unsigned width, unsigned shift)
{
    uint64_t least = random_bits((unsigned)random_below(65)) << shift;
    values[0] = (int64_t)random_bits(64);
    for (size_t i = 1; i < count; i++)
        values[i] = wrapping_add(values[i - 1], (int64_t)(least + (random_bits(width) << shift)));
}

static void make_run(struct event_batch *batch)
{
    batch_start(batch, &sent_room, random_bits(1 + (unsigned)random_below(EVENT_FIELDS)));
    batch->count = 1 + random_below(random_below(2) ? BATCH_EVENTS : 20);
    wander((int64_t *)batch->numbers, batch->count, (unsigned)random_below(65), 0);
    for (uint64_t left = batch->present; left;)
        wander(batch->values[take_bit(&left)], batch->count, (unsigned)random_below(65),
               (unsigned)random_below(4));
}

TEST(a_column_of_any_width_and_length_reads_back_and_wastes_no_bits)
{
    random_seed(1);
    for (unsigned width = 0; width <= 64; width++) {
        for (size_t count = 2; count <= COLUMN_MAX_VALUES; count++) {
            int64_t sent[COLUMN_MAX_VALUES];
            int64_t read[COLUMN_MAX_VALUES];
            struct bytes coded = {0};
            wander(sent, count, width, (unsigned)random_below(65 - (width ? width : 1)));
            column_pack(&coded, sent, count);
            struct reader in = reader_of(coded.data, coded.size);
            read[0] = sent[0];
            column_unpack(&in, read, count);
            assert_false(in.failed || reader_more(&in));
            assert_memory_equal(read, sent, count * sizeof *sent);

            coded.size = 0;
            for (size_t i = 1; width < 60 && i < count; i++)
                sent[i] = wrapping_add(sent[i - 1], 4 * (int64_t)random_bits(width) - 1000);
            column_pack(&coded, sent, count);
            assert_true(width >= 60 || coded.size <= count * width / 8 + VARINT_MAX_BYTES + 4);
            bytes_free(&coded);
        }
    }
}

TEST(runs_with_changing_fields_read_back)
{
    enum { RUNS = 500 };
    struct event_batch sent;
    struct event_batch read;
    struct bytes coded = {0};
    struct event previous = {0};
    random_seed(2);
    for (size_t i = 0; i < RUNS; i++) {
        make_run(&sent);
        batch_encode(&coded, &previous, &sent);
    }
    struct reader in = reader_of(coded.data, coded.size);
    previous = (struct event){0};
    random_seed(2);
    for (size_t i = 0; i < RUNS; i++) {
        make_run(&sent);
        assert_true(batch_decode(&in, &previous, &read, &read_room));
        assert_true(read.count == sent.count && read.present == sent.present);
        assert_memory_equal(read.numbers, sent.numbers, sent.count * sizeof(uint64_t));
        for (uint64_t left = sent.present; left;) {
            unsigned field = take_bit(&left);
            assert_memory_equal(read.values[field], sent.values[field],
                                sent.count * sizeof(int64_t));
        }
    }
    assert_false(batch_decode(&in, &previous, &read, &read_room) || in.failed);
    bytes_free(&coded);
}

TEST(a_cut_batch_fails_and_a_damaged_one_stays_within_its_room)
{
    random_seed(3);
    for (size_t round = 0; round < 2000; round++) {
        struct event_batch batch;
        struct bytes coded = {0};
        make_run(&batch);
        batch_encode(&coded, &(struct event){0}, &batch);
        bytes_trim(&coded);
        struct reader in = reader_of(coded.data, 1 + random_below(coded.size - 1));
        assert_false(batch_decode(&in, &(struct event){0}, &batch, &read_room));
        assert_true(in.failed);

        for (int i = 0; i < 4; i++)
            coded.data[random_below(coded.size)] = (uint8_t)random_below(256);
        in = reader_of(coded.data, coded.size);
        while (batch_decode(&in, &(struct event){0}, &batch, &read_room))
            assert_in_range(batch.count, 1, BATCH_EVENTS);
        bytes_free(&coded);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_column_of_any_width_and_length_reads_back_and_wastes_no_bits),
        cmocka_unit_test(runs_with_changing_fields_read_back),
        cmocka_unit_test(a_cut_batch_fails_and_a_damaged_one_stays_within_its_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
