/* A run: events that have the same fields, laid out a field at a time. Checking, summing and coding
 * them are then each a plain loop over an array. */
#ifndef MODEL_EVENTS_BATCH_H
#define MODEL_EVENTS_BATCH_H

#include "daemon/model/events/column.h"
#include "daemon/model/events/event.h"

enum { RUN_EVENTS = COLUMN_MAX_VALUES };

/* It owns nothing. */
struct run {
    size_t count; /* at most RUN_EVENTS */
    uint64_t present;
    uint64_t *numbers;
    int64_t *values[EVENT_FIELDS]; /* only those of present fields are set */
};

/* Room for any run. It needs no initialising, and only the part in use is touched. */
struct run_room {
    uint64_t numbers[RUN_EVENTS];
    int64_t values[EVENT_FIELDS][RUN_EVENTS];
};

/* Makes an empty run. */
void run_start(struct run *run, struct run_room *room, uint64_t present);
/* `event` has the run's fields. */
void run_append(struct run *run, const struct event *event);
/* Makes a run of as many of the events as it can, which is at least the first. */
void run_gather(struct run *run, struct run_room *room, const struct event *const *events,
                size_t count);
void run_slice(struct run *part, const struct run *run, size_t from, size_t count);
void run_event(const struct run *run, size_t index, struct event *out);

/* The run is not empty. `previous` is as for event_encode. */
void run_encode(struct bytes *out, struct event *previous, const struct run *run);
/* False at the end or on damage. */
bool run_decode(struct reader *in, struct event *previous, struct run *run, struct run_room *room);

#endif
