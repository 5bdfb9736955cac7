/* The memfd segments shared with the daemon. Only one thread at a time may open or allocate. */
#ifndef CLIENT_BOARDS_ARENA_H
#define CLIENT_BOARDS_ARENA_H

#include "client-lib/src/host/descriptor.h"
#include "proto/shared/layout.h"

struct arena {
    struct arena_segment {
        struct descriptor memfd;
        uint8_t *base;
        size_t size;
    } segments[SHARED_MAX_SEGMENTS];
    _Atomic unsigned count; /* release after the segment; pairs with the link's acquire */
    size_t used;            /* of the last segment */
    bool exhausted;
};

/* Creates segment 0 in a zeroed arena, and gives its header. */
int arena_open(struct arena *arena, struct shared_header **header);

/* Whole zeroed pages that are never freed, or NULL. It may add a segment. */
void *arena_allocate(struct arena *arena, size_t size, shared_place *place);

/* Unmaps and closes everything, and leaves the arena zeroed. */
void arena_close(struct arena *arena);

/* Puts zeroed private memory in place of the segments, for a child that still points into them. */
void arena_disown(struct arena *arena);

#endif
