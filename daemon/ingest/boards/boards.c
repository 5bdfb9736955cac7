#include "daemon/ingest/boards/boards.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "common/alloc.h"
#include "daemon/model/jobs/recording/record.h"

/* A read past the end of a file, or of a huge page that cannot be had, would be a SIGBUS. */
static const char *check_file(int fd, uint32_t index, size_t *size)
{
    struct statfs system;
    struct stat file;
    int seals = fcntl(fd, F_GET_SEALS);
    if (seals < 0 || !((unsigned)seals & F_SEAL_SHRINK))
        return "a segment must be a memfd sealed with F_SEAL_SHRINK";
    if (fstatfs(fd, &system) != 0 || system.f_type != TMPFS_MAGIC || fstat(fd, &file) != 0)
        return "a segment must be a memfd of ordinary pages";
    if (file.st_size < (index == 0 ? SHARED_ARENA_OFFSET : 1) ||
        file.st_size > SHARED_MAX_SEGMENT_BYTES)
        return "a segment is too small or too large for its layout";
    *size = (size_t)file.st_size;
    return NULL;
}

const char *boards_map(struct boards *boards, uint32_t index, int fd)
{
    if (index >= SHARED_MAX_SEGMENTS)
        return "a segment's index is past the limit";
    if (boards->segments[index].base)
        return NULL;
    size_t size = 0;
    const char *problem = check_file(fd, index, &size);
    if (problem)
        return problem;
    void *base = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
    if (base == MAP_FAILED)
        return "a segment could not be mapped";
    const struct shared_header *header = base;
    if (index == 0 &&
        (LOAD(header->magic) != FRAME_MAGIC || LOAD(header->version) != FRAME_VERSION)) {
        munmap(base, size);
        return "segment 0 lacks Millimon's magic number, or has another version";
    }
    madvise(base, size, MADV_DONTDUMP);
    boards->segments[index] = (struct mapping){base, size};
    boards->mapped_bytes += size;
    return NULL;
}

bool boards_resolve(const struct boards *boards, shared_place place, size_t size, const void **out)
{
    unsigned segment = shared_place_segment(place);
    size_t offset = shared_place_offset(place);
    *out = NULL;
    if (place == 0 || !boards->segments[segment].base)
        return true;
    if (offset + size > boards->segments[segment].size ||
        (segment == 0 && offset < SHARED_ARENA_OFFSET))
        return false;
    *out = boards->segments[segment].base + offset;
    return true;
}

void boards_close(struct boards *boards)
{
    boards_record_busy(boards);
    for (size_t i = 0; i < SHARED_MAX_SEGMENTS; i++)
        if (boards->segments[i].base)
            munmap((void *)boards->segments[i].base, boards->segments[i].size);
    free(boards->lanes);
    *boards = (struct boards){.stream = boards->stream};
}

static bool find_board(const struct boards *boards, shared_place place, struct lane *lane)
{
    const void *board = NULL;
    if (!boards_resolve(boards, place, offsetof(struct board, children_ns), &board))
        return false;
    lane->board = board;
    lane->has_pairs = board && LOAD(lane->board->first_pair) &&
                      boards_resolve(boards, place, sizeof(struct board), &board);
    return true;
}

static bool find_rings(const struct boards *boards, struct lane *lane)
{
    return boards_resolve(boards, ACQUIRE(lane->board->spans), BOARD_SPANS * sizeof *lane->spans,
                          (const void **)&lane->spans) &&
           boards_resolve(boards, ACQUIRE(lane->board->slices), BOARD_SLICES * sizeof *lane->slices,
                          (const void **)&lane->slices);
}

int boards_discover(struct boards *boards)
{
    const struct shared_header *header = boards_header(boards);
    size_t count = ACQUIRE(header->board_count);
    if (LOAD(header->magic) != FRAME_MAGIC || count > FRAME_MAX_THREADS ||
        count < boards->lane_count)
        return -EBADMSG;
    size_t held = boards->lane_count;
    if (count > held && record_thread(boards->stream, count - 1))
        boards->lanes =
            alloc_extend(boards->lanes, &boards->lane_count, count, sizeof(struct lane));
    for (size_t i = held; i < boards->lane_count; i++) {
        struct board_cursor *cursor = &boards->lanes[i].cursor;
        *cursor = boards->stream->threads[i].cursor;
        cursor->through_ms = max_i64(cursor->through_ms, boards->stream->process->life.start_ms);
    }
    for (size_t i = 0; i < boards->lane_count; i++) {
        struct lane *lane = &boards->lanes[i];
        if ((!lane->board && !find_board(boards, LOAD(header->boards[i]), lane)) ||
            (lane->has_pairs && !lane->slices && !find_rings(boards, lane)))
            return -EBADMSG;
    }
    return 0;
}

int64_t boards_last_sign_ns(const struct boards *boards)
{
    int64_t last_ns = LOAD(boards_header(boards)->heartbeat_ns);
    for (size_t i = 0; i < boards->lane_count; i++) {
        const struct board *board = boards->lanes[i].board;
        uint64_t count = board ? ACQUIRE(board->checkpoint_count) : 0;
        if (count > 0)
            last_ns =
                max_i64(last_ns, LOAD(board->checkpoints[(count - 1) % BOARD_CHECKPOINTS].time_ns));
    }
    return last_ns;
}
