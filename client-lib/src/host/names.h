/* Tables from names to small integers, in private memory so that they survive fork.
 *
 * Finding takes no lock. Adding is for one thread at a time, and publishes last, so that a child
 * forked halfway through sees a sound table. */
#ifndef CLIENT_HOST_NAMES_H
#define CLIENT_HOST_NAMES_H

#include "client-lib/src/host/common.h"
#include "proto/frames/frame.h"

struct name_entry {
    uint32_t offset;
    uint16_t length;
    uint16_t flags;
};

/* The arrays start zeroed. */
struct names {
    uint32_t capacity; /* of entries; there are twice as many slots */
    uint32_t text_capacity;
    struct name_entry *entries;
    _Atomic uint16_t *slots; /* an index plus one, or 0 */
    char *text;
    _Atomic uint32_t count; /* release after the entry; pairs with the acquire in names_count */
};

/* A name as it travels: no longer than FRAME_MAX_TEXT_BYTES, and with no terminator. */
struct name {
    uint64_t hash;
    size_t length;
    char text[FRAME_MAX_TEXT_BYTES];
};

/* A string that is too long is cut, and ends in a hash of the whole. NULL counts as empty. */
void name_from_string(struct name *name, const char *string);

uint32_t names_count(const struct names *names);

/* These return the name's index, or -ENOENT and -ENOSPC respectively. */
int names_find(const struct names *names, const struct name *name);
int names_add(struct names *names, const struct name *name, unsigned flags);

#endif
