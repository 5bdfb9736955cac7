/* One event, and its delta coding. */
#ifndef MODEL_EVENTS_EVENT_H
#define MODEL_EVENTS_EVENT_H

#include "common/bytes.h"
#include "common/numbers.h"
#include "proto/frames/frame.h"

/* In the model an event's time is in milliseconds of the timeline. */
#define EVENT_TIME_MS EVENT_TIME_NS

struct event {
    uint64_t number;
    uint64_t present; /* bits of enum event_field; the other values mean nothing */
    int64_t value[EVENT_FIELDS];
};

static inline bool event_has(const struct event *event, unsigned field)
{
    return (event->present & BIT(field)) != 0;
}

/* Copies only what is present. */
void event_copy(struct event *to, const struct event *from);

/* Appends the difference from `previous`, which starts zeroed, and updates it. */
void event_encode(struct bytes *out, struct event *previous, const struct event *event);

/* Advances `event`, which starts zeroed, to the next one. */
void event_decode(struct reader *in, struct event *event);

#endif
