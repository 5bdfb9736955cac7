#include "daemon/ingest/boards/boards.h"

#include <errno.h>
#include <stdlib.h>

#include "common/alloc.h"
#include "daemon/model/jobs/record.h"

void boards_close(struct boards *boards)
{
    boards_record_busy(boards);
    mapping_close(&boards->mapping);
    free(boards->lanes);
    *boards = (struct boards){.stream = boards->stream};
}

static void add_lanes(struct boards *boards, size_t count)
{
    const struct stream *stream = boards->stream;
    size_t held = boards->lane_count;
    boards->lanes = alloc_extend(boards->lanes, &boards->lane_count, count, sizeof *boards->lanes);
    for (size_t i = held; i < count; i++) {
        struct board_cursor *cursor = &boards->lanes[i].cursor;
        *cursor = stream->threads[i].cursor;
        cursor->through_ms = max_i64(cursor->through_ms, stream->process->life.start_ms);
    }
}

int boards_discover(struct boards *boards)
{
    const struct shared_header *header = mapping_header(&boards->mapping);
    size_t count = ACQUIRE(header->board_count);
    if (LOAD(header->magic) != FRAME_MAGIC || count > FRAME_MAX_THREADS ||
        count < boards->lane_count)
        return -EBADMSG;
    if (count > boards->lane_count && record_thread(boards->stream, count - 1))
        add_lanes(boards, count);
    for (size_t i = 0; i < boards->lane_count; i++) {
        const void *board = boards->lanes[i].board;
        if (!board && !mapping_resolve(&boards->mapping, LOAD(header->boards[i]),
                                       sizeof(struct board), &board))
            return -EBADMSG;
        boards->lanes[i].board = board;
    }
    return 0;
}

int64_t boards_last_sign_ns(const struct boards *boards)
{
    int64_t last_ns = LOAD(mapping_header(&boards->mapping)->heartbeat_ns);
    for (size_t i = 0; i < boards->lane_count; i++) {
        const struct board *board = boards->lanes[i].board;
        uint64_t count = board ? ACQUIRE(board->checkpoint_count) : 0;
        if (count > 0)
            last_ns =
                max_i64(last_ns, LOAD(board->checkpoints[(count - 1) % BOARD_CHECKPOINTS].time_ns));
    }
    return last_ns;
}
