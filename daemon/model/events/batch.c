/* A coded run is its length and its first event. In a short one the other events follow likewise. A
 * long one has a column for the numbers and for each field instead. */
#include "daemon/model/events/batch.h"

enum { COLUMNS_FROM_EVENTS = 16 };

void run_start(struct run *run, struct run_room *room, uint64_t present)
{
    run->count = 0;
    run->present = present;
    run->numbers = room->numbers;
    for (size_t place = 0; present; place++)
        run->values[take_bit(&present)] = room->values[place];
}

void run_append(struct run *run, const struct event *event)
{
    size_t index = run->count++;
    run->numbers[index] = event->number;
    for (uint64_t left = run->present; left;) {
        unsigned field = take_bit(&left);
        run->values[field][index] = event->value[field];
    }
}

void run_gather(struct run *run, struct run_room *room, const struct event *const *events,
                size_t count)
{
    run_start(run, room, events[0]->present);
    for (size_t i = 0; i < count && i < RUN_EVENTS && events[i]->present == run->present; i++)
        run_append(run, events[i]);
}

void run_slice(struct run *part, const struct run *run, size_t from, size_t count)
{
    part->count = count;
    part->present = run->present;
    part->numbers = run->numbers + from;
    for (uint64_t left = run->present; left;) {
        unsigned field = take_bit(&left);
        part->values[field] = run->values[field] + from;
    }
}

void run_event(const struct run *run, size_t index, struct event *out)
{
    out->number = run->numbers[index];
    out->present = run->present;
    for (uint64_t left = run->present; left;) {
        unsigned field = take_bit(&left);
        out->value[field] = run->values[field][index];
    }
}

void run_encode(struct bytes *out, struct event *previous, const struct run *run)
{
    size_t singles = run->count < COLUMNS_FROM_EVENTS ? run->count : 1;
    bytes_put(out, run->count);
    for (size_t i = 0; i < singles; i++) {
        struct event event;
        run_event(run, i, &event);
        event_encode(out, previous, &event);
    }
    if (singles == run->count)
        return;
    column_pack(out, (const int64_t *)run->numbers, run->count);
    for (uint64_t left = run->present; left;)
        column_pack(out, run->values[take_bit(&left)], run->count);
    run_event(run, run->count - 1, previous);
}

bool run_decode(struct reader *in, struct event *previous, struct run *run, struct run_room *room)
{
    if (!reader_more(in))
        return false;
    size_t count = reader_bounded(in, RUN_EVENTS);
    event_decode(in, previous);
    run_start(run, room, previous->present);
    run_append(run, previous);
    if (count >= COLUMNS_FROM_EVENTS) {
        run->count = count;
        column_unpack(in, (int64_t *)run->numbers, count);
        for (uint64_t left = run->present; left;)
            column_unpack(in, run->values[take_bit(&left)], count);
        run_event(run, count - 1, previous);
    }
    while (run->count < count) {
        event_decode(in, previous);
        run_append(run, previous);
    }
    return !in->failed;
}
