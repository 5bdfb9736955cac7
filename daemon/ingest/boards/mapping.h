/* A process's shared segments, mapped read-only. Their contents are untrusted and keep changing. */
#ifndef INGEST_BOARDS_MAPPING_H
#define INGEST_BOARDS_MAPPING_H

#include "proto/shared/layout.h"

/* proto/shared/layout.h names, at each field, the store that an acquire pairs with. */
#define LOAD(object) atomic_load_explicit(&(object), memory_order_relaxed)
#define ACQUIRE(object) atomic_load_explicit(&(object), memory_order_acquire)

struct mapping {
    struct {
        const uint8_t *base;
        size_t size;
    } segments[SHARED_MAX_SEGMENTS];
    size_t total_bytes;
};

/* Maps a memfd, unless that segment is already held. Returns NULL, or what is wrong with it. */
const char *mapping_add(struct mapping *mapping, uint32_t index, int fd);
void mapping_close(struct mapping *mapping);

/* NULL until segment 0 is mapped. */
static inline const struct shared_header *mapping_header(const struct mapping *mapping)
{
    return (const struct shared_header *)mapping->segments[0].base;
}

/* Sets *out to an object in an arena, or to NULL for place 0 or a segment that has not arrived yet.
 * Returns false if the object would lie outside its segment. */
bool mapping_resolve(const struct mapping *mapping, shared_place place, size_t size,
                     const void **out);

#endif
