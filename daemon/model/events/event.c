#include "daemon/model/events/event.h"

void event_copy(struct event *to, const struct event *from)
{
    to->number = from->number;
    to->present = from->present;
    for (uint64_t left = from->present; left;) {
        unsigned field = take_bit(&left);
        to->value[field] = from->value[field];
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

void event_decode(struct reader *in, struct event *event)
{
    event->number += unzigzag(reader_get(in));
    event->present ^= reader_bounded(in, BIT(EVENT_FIELDS) - 1);
    for (uint64_t left = event->present; left;) {
        unsigned field = take_bit(&left);
        event->value[field] = wrapping_add(event->value[field], reader_signed(in));
    }
}
