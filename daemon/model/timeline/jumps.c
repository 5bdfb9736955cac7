#include "daemon/model/timeline/jumps.h"

#include <string.h>

#include "common/numbers.h"

const struct field jumps_fields[] = {
    FIELD_EACH(struct jumps, list, .from_ms), FIELD_EACH(struct jumps, list, .to_ms), {0}};

static int64_t length_ms(const struct jump_of_time *jump)
{
    return jump->to_ms - jump->from_ms;
}

void jumps_note(struct jumps *jumps, int64_t from_ms, int64_t to_ms)
{
    struct jump_of_time *list = jumps->list;
    size_t shortest = 0;
    for (size_t i = 0; i < JUMPS_MAX; i++) {
        list[i].from_ms = min_i64(list[i].from_ms, to_ms);
        list[i].to_ms = min_i64(list[i].to_ms, to_ms);
        shortest = length_ms(&list[i]) <= length_ms(&list[shortest]) ? i : shortest;
    }
    if (to_ms <= from_ms)
        return;
    memmove(list + 1, list, shortest * sizeof *list);
    list[0] = (struct jump_of_time){from_ms, to_ms};
}

bool jumps_skipped(const struct jumps *jumps, int64_t time_ms)
{
    for (size_t i = 0; i < JUMPS_MAX; i++)
        if (time_ms >= jumps->list[i].from_ms && time_ms < jumps->list[i].to_ms)
            return true;
    return false;
}

int64_t jumps_count_back(const struct jumps *jumps, int64_t now_ms, int64_t span_ms)
{
    int64_t since_ms = now_ms - span_ms;
    for (size_t i = 0; i < JUMPS_MAX; i++)
        if (since_ms < jumps->list[i].to_ms)
            since_ms -= length_ms(&jumps->list[i]);
    return since_ms;
}
