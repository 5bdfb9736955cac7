/* Samples what a process allocates, at exponentially distributed distances in bytes, and notices
 * when a sampled block is freed. Nothing here allocates or takes a lock, and errno stays as it is.
 */
#ifndef CLIENT_LIB_PRELOAD_HEAP_H
#define CLIENT_LIB_PRELOAD_HEAP_H

#include <stddef.h>

#include "client-lib/preload/post.h"

enum { HEAP_SMALL_BYTES = 1024, HEAP_BUCKET_BITS = 14 };

/* The bytes until this thread's next sample. */
extern PER_THREAD size_t heap_left[HEAP_CLASSES];

/* For each bucket of addresses, a bit for each of its slots that holds a sampled block. */
extern _Atomic uint8_t heap_marks[1U << HEAP_BUCKET_BITS];

/* Until then, nothing is sampled. */
void heap_start(void);
/* In a child, whose blocks are its parent's. */
void heap_forget_all(void);

/* If not, the block goes to heap_sample or heap_sample_mapping. */
static inline bool heap_passes(size_t size)
{
    size_t *left = &heap_left[size > HEAP_SMALL_BYTES];
    return __builtin_expect(!__builtin_sub_overflow(*left, size, left), 1);
}

/* Each returns the block, which may be NULL. */
void *heap_sample(void *block, size_t size);
void *heap_sample_mapping(void *block, size_t size);

static inline size_t heap_bucket(const void *block)
{
    return (uint32_t)(uintptr_t)block * UINT32_C(0x9e3779b1) >> (32U - HEAP_BUCKET_BITS);
}

static inline bool heap_may_hold(const void *block)
{
    return __builtin_expect(
        atomic_load_explicit(&heap_marks[heap_bucket(block)], memory_order_relaxed), 0);
}

/* Call these before the memory is given back, and so before another thread can have it. */
void heap_release(const void *block);
void heap_release_mapping(const void *start, size_t size);

void heap_move_mapping(const void *from, size_t old_size, const void *to, size_t size);

#endif
