#include "daemon/ingest/socket/scan.h"

/* Each client lies in memory of its own that has left the cache since the last scan. So each step
 * of the way to its boards is fetched so many clients ahead. */
enum { AHEAD = 4, FETCHED_LANES = 4, LINE_BYTES = 64 };

static inline __attribute__((always_inline)) void fetch(const void *start, size_t size)
{
    for (size_t at = 0; at < size; at += LINE_BYTES)
        __builtin_prefetch((const char *)start + at);
    __builtin_prefetch((const char *)start + size - 1);
}

/* Inlined, or the compiler would drop it as having no effect. */
static inline __attribute__((always_inline)) void fetch_ahead(struct client *const *clients,
                                                              size_t place)
{
    if (place < 4 * AHEAD)
        return;
    fetch(clients[place - 4 * AHEAD], offsetof(struct client, boards.segments[1]));

    const struct boards *boards = &clients[place - 3 * AHEAD]->boards;
    fetch(boards->stream, offsetof(struct stream, process));
    __builtin_prefetch(boards_header(boards));
    for (size_t i = 0; i < boards->lane_count && i < FETCHED_LANES; i++)
        fetch(&boards->lanes[i], offsetof(struct lane, queue.earlier));

    boards = &clients[place - 2 * AHEAD]->boards;
    for (size_t i = 0; i < boards->lane_count && i < FETCHED_LANES; i++)
        __builtin_prefetch(boards->lanes[i].board);

    boards = &clients[place - AHEAD]->boards;
    for (size_t i = 0; i < boards->lane_count && i < FETCHED_LANES; i++) {
        const struct lane *lane = &boards->lanes[i];
        if (lane->board && LOAD(lane->board->checkpoint_count) != lane->next_checkpoint)
            __builtin_prefetch(
                &lane->board->checkpoints[lane->next_checkpoint % BOARD_CHECKPOINTS]);
    }
}

enum { CLIENTS_PER_STEP = 16 };

/* A visit can end any client. Backwards, what takes its place has been seen, and none is missed. */
void clients_scan(struct clients *set, int64_t now_ns, bool ask)
{
    set->most_regions = 0;
    clients_take_exits(set); /* so that those with a pidfd are known to live */
    for (size_t place = set->count; place-- > 0;) {
        if (place >= set->count)
            continue;
        struct client *client = set->list[place];
        fetch_ahead(set->list, place);
        if (place % CLIENTS_PER_STEP == 0)
            pace_give_way(set->model->pace);
        client_visit(client, now_ns, ask);
    }
}
