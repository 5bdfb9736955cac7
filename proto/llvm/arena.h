/* Memory that is handed out in small pieces and freed all at once. */
#ifndef PROTO_LLVM_ARENA_H
#define PROTO_LLVM_ARENA_H

#include <stddef.h>

/* Starts zeroed. */
struct profile_arena {
    struct profile_block *blocks;
    size_t used_bytes, room_bytes; /* of the newest block */
    size_t size_bytes;
};

/* Zeroed, and aligned for pointers and 64-bit integers. */
void *profile_arena_take(struct profile_arena *arena, size_t size_bytes);
void profile_arena_clear(struct profile_arena *arena);

#endif
