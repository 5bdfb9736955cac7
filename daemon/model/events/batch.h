/* Events and their delta coding. A batch holds some that have the same fields, laid out a field at
 * a time. Checking, summing and coding them are then each a plain loop over an array. */
#ifndef MODEL_EVENTS_BATCH_H
#define MODEL_EVENTS_BATCH_H

#include "common/numbers.h"
#include "daemon/model/events/column.h"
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

enum { BATCH_EVENTS = COLUMN_MAX_VALUES };

/* It owns nothing. */
struct event_batch {
    size_t count; /* at most BATCH_EVENTS */
    uint64_t present;
    uint64_t *numbers;
    int64_t *values[EVENT_FIELDS]; /* only those of present fields are set */
};

/* Room for any batch. It needs no initialising, and only the part in use is touched. */
struct batch_room {
    uint64_t numbers[BATCH_EVENTS];
    int64_t values[EVENT_FIELDS][BATCH_EVENTS];
};

/* Makes an empty batch. */
void batch_start(struct event_batch *batch, struct batch_room *room, uint64_t present);
/* `event` has the batch's fields. */
void batch_append(struct event_batch *batch, const struct event *event);
/* Makes a batch of as many of the events as it can, which is at least the first. */
void batch_gather(struct event_batch *batch, struct batch_room *room,
                  const struct event *const *events, size_t count);
void batch_slice(struct event_batch *part, const struct event_batch *batch, size_t from,
                 size_t count);
void batch_event(const struct event_batch *batch, size_t index, struct event *out);

/* Appends the difference from `previous`, which starts zeroed, and updates it. */
void event_encode(struct bytes *out, struct event *previous, const struct event *event);

/* Advances `event`, which starts zeroed, to the next one, and returns it. */
const struct event *event_decode(struct reader *in, struct event *event);

/* The batch is not empty. `previous` is as for event_encode. */
void batch_encode(struct bytes *out, struct event *previous, const struct event_batch *batch);
/* False at the end or on damage. */
bool batch_decode(struct reader *in, struct event *previous, struct event_batch *batch,
                  struct batch_room *room);

#endif
