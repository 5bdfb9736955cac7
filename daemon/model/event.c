#include "daemon/model/event.h"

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
    size_t fields = (size_t)__builtin_popcountll(event->present);
    uint8_t *start = bytes_reserve(out, (2 + fields) * VARINT_MAX_BYTES);
    uint8_t *at = varint_write(start, zigzag(event->number - previous->number));
    at = varint_write(at, event->present ^ previous->present);
    for (uint64_t left = event->present; left;) {
        unsigned field = take_bit(&left);
        at = varint_write(at,
                          zigzag((uint64_t)event->value[field] - (uint64_t)previous->value[field]));
        previous->value[field] = event->value[field];
    }
    previous->number = event->number;
    previous->present = event->present;
    out->size += (size_t)(at - start);
}

bool event_decode(struct reader *in, struct event *event)
{
    if (!reader_more(in))
        return false;
    event->number += unzigzag(reader_get(in));
    event->present ^= reader_bounded(in, BIT(EVENT_FIELDS) - 1);
    for (uint64_t left = event->present; left;) {
        unsigned field = take_bit(&left);
        event->value[field] = wrapping_add(event->value[field], reader_signed(in));
    }
    return !in->failed;
}
