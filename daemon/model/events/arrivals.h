/* A digest of a process's events in the order in which they came, kept from the moment that their
 * numbers stop telling that order. An event's place is how many came before it. */
#ifndef MODEL_EVENTS_ARRIVALS_H
#define MODEL_EVENTS_ARRIVALS_H

#include "daemon/model/events/chunk.h"

struct arrivals {
    /* It has places for numbers, and its trends start at place EVENTS_LEAK_FROM. */
    struct digest digest;
    struct jump jumps[DIGEST_JUMPS]; /* the digest's, with the events' own numbers */
    uint64_t next_place;             /* lost events take places too */
    uint64_t lowest, latest;         /* of the numbers */
};

/* Starts from events that came in order of number: all of them, and those past the warm-up.
 * The result is from malloc. */
struct arrivals *arrivals_create(const struct digest *all, const struct digest *later);

/* The batch is not empty. */
void arrivals_add(struct arrivals *arrivals, const struct event_batch *batch);

void arrivals_encode(struct bytes *out, const struct arrivals *arrivals);
void arrivals_decode(struct reader *in, struct arrivals *arrivals);

#endif
