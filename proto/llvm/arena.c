#include "proto/llvm/arena.h"

#include <stdlib.h>

#include "common/alloc.h"

enum { ALIGNMENT = 8, LEAST_BLOCK_BYTES = 2048, MOST_BLOCK_BYTES = 1 << 20 };

struct profile_block {
    struct profile_block *next;
    _Alignas(ALIGNMENT) unsigned char bytes[];
};

/* Blocks grow with the arena, so that a small profile stays small. */
static void grow(struct profile_arena *arena, size_t needed_bytes)
{
    size_t room_bytes = LEAST_BLOCK_BYTES + arena->size_bytes / 4;
    if (room_bytes > MOST_BLOCK_BYTES)
        room_bytes = MOST_BLOCK_BYTES;
    if (room_bytes < needed_bytes)
        room_bytes = needed_bytes;
    struct profile_block *block = alloc_zeroed(1, sizeof *block + room_bytes);
    block->next = arena->blocks;
    arena->blocks = block;
    arena->used_bytes = 0;
    arena->room_bytes = room_bytes;
    arena->size_bytes += sizeof *block + room_bytes;
}

void *profile_arena_take(struct profile_arena *arena, size_t size_bytes)
{
    size_bytes = (size_bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (size_bytes > arena->room_bytes - arena->used_bytes)
        grow(arena, size_bytes);
    void *piece = arena->blocks->bytes + arena->used_bytes;
    arena->used_bytes += size_bytes;
    return piece;
}

void profile_arena_clear(struct profile_arena *arena)
{
    while (arena->blocks) {
        struct profile_block *block = arena->blocks;
        arena->blocks = block->next;
        free(block);
    }
    *arena = (struct profile_arena){0};
}
