/* Sums the paths of a stream's boards. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "daemon/ingest/boards/pairs.h"
#include "daemon/ingest/boards/stack.h"
#include "daemon/model/jobs/recording/record_regions.h"

struct summing {
    struct pair_walk walk;
    struct stream *stream;
    struct paths paths;
    uint64_t cut_spans;
};

static void read_lane(struct summing *summing, const struct board *board)
{
    uint32_t *numbers = alloc_grow(NULL, 0, sizeof *numbers); /* among the sums, by the board's */
    size_t count = 1;
    numbers[0] = 0;
    shared_place place = ACQUIRE(board->first_path);
    for (const struct board_path *path; (path = pairs_follow(&summing->walk, place, sizeof *path));
         place = ACQUIRE(path->next)) {
        size_t parent = LOAD(path->parent);
        if (parent >= count || count > UINT16_MAX) {
            summing->walk.status = -EBADMSG;
            break;
        }
        uint64_t spans = ACQUIRE(path->count);
        bool is_cut = false;
        numbers = alloc_grow(numbers, count, sizeof *numbers);
        numbers[count] =
            paths_descend(&summing->paths, numbers[parent],
                          kept_region(summing->stream, LOAD(path->region)), PATHS_MAX, &is_cut);
        struct call_path *sum = &summing->paths.list[numbers[count++] - 1];
        sum->count += spans;
        sum->self_ns += LOAD(path->self_ns);
        summing->cut_spans += is_cut ? spans : 0;
    }
    free(numbers);
}

/* Every open span has its path by now, unless it was cut or has only just begun. */
static void add_open_spans(struct summing *summing, const struct lane *lane, int64_t at_ns)
{
    struct open_stack stack;
    if (stack_read(lane, &stack) != 0)
        return;
    uint32_t number = 0;
    for (size_t i = 0; i < stack.depth; i++) {
        number = paths_descend(&summing->paths, number,
                               kept_region(summing->stream, stack.spans[i].region), PATHS_MAX,
                               &(bool){false});
        summing->paths.list[number - 1].self_ns += (uint64_t)stack_self_ns(&stack, i, at_ns);
    }
}

int boards_read_paths(struct boards *boards, int64_t at_ns)
{
    struct stream *stream = boards->stream;
    struct summing summing = {.walk.boards = boards, .stream = stream};
    for (size_t i = 0; i < boards->lane_count; i++) {
        const struct lane *lane = &boards->lanes[i];
        if (!lane->has_pairs)
            continue;
        read_lane(&summing, lane->board);
        add_open_spans(&summing, lane, at_ns);
    }
    struct paths *read = &summing.paths, *held = &stream->paths;
    intern_free(&read->places);
    if (summing.walk.status == 0 && read->count > 0 &&
        (read->count != held->count ||
         memcmp(read->list, held->list, read->count * sizeof *read->list) != 0)) {
        paths_free(held);
        *held = *read;
        process_touch(stream->process);
    } else {
        paths_free(read);
    }
    if (summing.cut_spans > stream->cut_in_sum) {
        job_lose(stream->process->job, LOSS_paths_cut, summing.cut_spans - stream->cut_in_sum);
        stream->cut_in_sum = summing.cut_spans;
    }
    return summing.walk.status;
}
