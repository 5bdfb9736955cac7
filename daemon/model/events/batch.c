/* A coded batch is its length and its first event. In a short one the other events follow likewise.
 * A long one has a column for the numbers and for each field instead. */
#include "daemon/model/events/batch.h"

enum { COLUMNS_FROM_EVENTS = 16 };

void batch_start(struct event_batch *batch, struct batch_room *room, uint64_t present)
{
    batch->count = 0;
    batch->present = present;
    batch->numbers = room->numbers;
    for (size_t place = 0; present; place++)
        batch->values[take_bit(&present)] = room->values[place];
}

void batch_append(struct event_batch *batch, const struct event *event)
{
    size_t index = batch->count++;
    batch->numbers[index] = event->number;
    for (uint64_t left = batch->present; left;) {
        unsigned field = take_bit(&left);
        batch->values[field][index] = event->value[field];
    }
}

void batch_gather(struct event_batch *batch, struct batch_room *room,
                  const struct event *const *events, size_t count)
{
    batch_start(batch, room, events[0]->present);
    for (size_t i = 0; i < count && i < BATCH_EVENTS && events[i]->present == batch->present; i++)
        batch_append(batch, events[i]);
}

void batch_slice(struct event_batch *part, const struct event_batch *batch, size_t from,
                 size_t count)
{
    part->count = count;
    part->present = batch->present;
    part->numbers = batch->numbers + from;
    for (uint64_t left = batch->present; left;) {
        unsigned field = take_bit(&left);
        part->values[field] = batch->values[field] + from;
    }
}

void batch_event(const struct event_batch *batch, size_t index, struct event *out)
{
    out->number = batch->numbers[index];
    out->present = batch->present;
    for (uint64_t left = batch->present; left;) {
        unsigned field = take_bit(&left);
        out->value[field] = batch->values[field][index];
    }
}

void event_encode(struct bytes *out, struct event *previous, const struct event *event)
{
    enum { MOST_BYTES = (2 + EVENT_FIELDS) * VARINT_MAX_BYTES };
    uint8_t *start = bytes_reserve(out, MOST_BYTES);
    uint8_t *at = varint_write(start, zigzag(event->number - previous->number));
    at = varint_write(at, event->present ^ previous->present);
    previous->number = event->number;
    previous->present = event->present;
    for (uint64_t left = event->present; left;) {
        unsigned field = take_bit(&left);
        int64_t value = event->value[field];
        at = varint_write(at, zigzag((uint64_t)value - (uint64_t)previous->value[field]));
        previous->value[field] = value;
    }
    out->size += (size_t)(at - start);
}

const struct event *event_decode(struct reader *in, struct event *event)
{
    event->number += unzigzag(reader_get(in));
    event->present ^= reader_bounded(in, BIT(EVENT_FIELDS) - 1);
    for (uint64_t left = event->present; left;) {
        unsigned field = take_bit(&left);
        event->value[field] = wrapping_add(event->value[field], reader_signed(in));
    }
    return event;
}

void batch_encode(struct bytes *out, struct event *previous, const struct event_batch *batch)
{
    size_t singles = batch->count < COLUMNS_FROM_EVENTS ? batch->count : 1;
    bytes_put(out, batch->count);
    for (size_t i = 0; i < singles; i++) {
        struct event event;
        batch_event(batch, i, &event);
        event_encode(out, previous, &event);
    }
    if (singles == batch->count)
        return;
    column_pack(out, (const int64_t *)batch->numbers, batch->count);
    for (uint64_t left = batch->present; left;)
        column_pack(out, batch->values[take_bit(&left)], batch->count);
    batch_event(batch, batch->count - 1, previous);
}

bool batch_decode(struct reader *in, struct event *previous, struct event_batch *batch,
                  struct batch_room *room)
{
    if (!reader_more(in))
        return false;
    size_t count = reader_bounded(in, BATCH_EVENTS);
    event_decode(in, previous);
    batch_start(batch, room, previous->present);
    batch_append(batch, previous);
    if (count >= COLUMNS_FROM_EVENTS) {
        batch->count = count;
        column_unpack(in, (int64_t *)batch->numbers, count);
        for (uint64_t left = batch->present; left;)
            column_unpack(in, batch->values[take_bit(&left)], count);
        batch_event(batch, count - 1, previous);
    }
    while (batch->count < count)
        batch_append(batch, event_decode(in, previous));
    return !in->failed;
}
