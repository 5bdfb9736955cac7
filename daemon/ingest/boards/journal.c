/* Takes frames straight from shared memory: what makes the daemon a flight recorder. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "daemon/ingest/boards/boards.h"
#include "daemon/ingest/frames/decoder.h"
#include "daemon/model/jobs/recording/record.h"

enum { READ_TRIES = 4 };

/* Decodes and frees a private copy: the writer could change the original after it was checked. */
static int apply_copy(struct stream *stream, uint8_t *copy, size_t size, uint64_t sequence,
                      int64_t now_ms)
{
    struct decoder decoder = {.model = stream->process->job->model,
                              .greeted = true,
                              .stream = stream,
                              .sequence = sequence};
    struct reader in = reader_of(copy, size);
    bool whole = decode_frames(&decoder, &in, now_ms) == DECODED_ALL && !reader_more(&in);
    free(copy);
    return whole ? 0 : -EBADMSG;
}

int boards_read_definitions(struct boards *boards, int64_t now_ms)
{
    size_t from = boards->definitions_read;
    size_t end = ACQUIRE(boards_header(boards)->definitions_bytes);
    if (end > SHARED_DEFINITIONS_BYTES || end < from)
        return -EBADMSG;
    if (end == from)
        return 0;
    boards->definitions_read = end;
    const uint8_t *area = boards->segments[0].base + SHARED_DEFINITIONS_OFFSET;
    return apply_copy(boards->stream, alloc_copy(area + from, end - from), end - from,
                      boards->stream->sequence, now_ms);
}

static uint8_t *copy_ring(const uint8_t *ring, uint64_t position, size_t size)
{
    uint8_t *copy = alloc_resize(NULL, size, 1);
    size_t offset = position % SHARED_JOURNAL_BYTES;
    size_t before_wrap =
        size < SHARED_JOURNAL_BYTES - offset ? size : SHARED_JOURNAL_BYTES - offset;
    memcpy(copy, ring + offset, before_wrap);
    memcpy(copy + before_wrap, ring, size - before_wrap);
    return copy;
}

int boards_read_journal(struct boards *boards, int64_t now_ms)
{
    const struct shared_header *header = boards_header(boards);
    const uint8_t *ring = boards->segments[0].base + SHARED_JOURNAL_OFFSET;
    boards->last_read = true;
    for (int tries = 0; tries < READ_TRIES; tries++) {
        uint64_t turn = ACQUIRE(header->tail_turn);
        const struct journal_tail *tail = &header->tails[turn % 2];
        uint64_t position = LOAD(tail->position);
        uint64_t sequence = LOAD(tail->sequence);
        uint64_t events = LOAD(tail->events);
        uint64_t size = ACQUIRE(header->journal_head) - position;
        bool sound = size <= SHARED_JOURNAL_BYTES && events <= sequence && sequence <= INT64_MAX;
        uint8_t *copy = copy_ring(ring, position, sound ? size : 0);
        /* The copy before the turn that vouches for it; pairs with the writer's fence after it. */
        atomic_thread_fence(memory_order_acquire);
        bool steady = LOAD(header->tail_turn) == turn;
        if (steady && sound && boards_read_definitions(boards, now_ms) == 0) {
            record_gap(boards->stream, sequence, events);
            return apply_copy(boards->stream, copy, size, sequence, now_ms);
        }
        free(copy);
        if (steady)
            return -EBADMSG;
    }
    return 0; /* the writer is very much alive, and will send them itself */
}
