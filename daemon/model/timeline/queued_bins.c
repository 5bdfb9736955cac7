#include "daemon/model/timeline/queued_bins.h"

bool level_queue_add(struct level_queue *queue, int64_t start_ms, struct level level)
{
    struct level *newest = &queue->newest;
    if (queue->bins == 0) {
        queue->start_ms = start_ms;
        *newest = level;
    } else if (start_ms != queue->start_ms + queue->bins ||
               queue->bins + level.bins > LEVELS_SPAN_MS || queue->count == LEVELS_QUEUED) {
        return false;
    } else if (level.busy_ns == newest->busy_ns && level.alive_ns == newest->alive_ns) {
        newest->bins += level.bins;
    } else {
        queue->earlier[queue->count++] = *newest;
        *newest = level;
    }
    queue->bins += level.bins;
    return true;
}

static struct bin *spell_out(struct bin *bins, struct level level)
{
    for (uint32_t i = 0; i < level.bins; i++)
        bins[i] = (struct bin){level.busy_ns, level.alive_ns};
    return bins + level.bins;
}

struct bin_run level_queue_take(struct level_queue *queue, struct bin bins[LEVELS_SPAN_MS])
{
    struct bin_run run = {queue->start_ms, 1, queue->bins, bins};
    for (uint32_t i = 0; i < queue->count; i++)
        bins = spell_out(bins, queue->earlier[i]);
    if (queue->bins > 0)
        spell_out(bins, queue->newest);
    queue->bins = queue->count = 0;
    return run;
}

bool level_sum_add(struct level_sum *sum, int64_t start_ms, struct level level)
{
    if (sum->bins == 0)
        sum->start_ms = start_ms;
    if (start_ms < sum->start_ms || start_ms + level.bins > sum->start_ms + LEVELS_SPAN_MS)
        return false;
    size_t first = (size_t)(start_ms - sum->start_ms);
    size_t end = first + level.bins;
    sum->steps[first].busy_ns += level.busy_ns;
    sum->steps[first].alive_ns += level.alive_ns;
    sum->steps[end].busy_ns -= level.busy_ns;
    sum->steps[end].alive_ns -= level.alive_ns;
    sum->bins = end > sum->bins ? end : sum->bins;
    return true;
}

struct bin_run level_sum_take(struct level_sum *sum, struct bin bins[LEVELS_SPAN_MS])
{
    struct bin_run run = {sum->start_ms, 1, sum->bins, bins};
    struct bin height = {0};
    for (size_t i = 0; i < sum->bins; i++) {
        height.busy_ns += sum->steps[i].busy_ns;
        height.alive_ns += sum->steps[i].alive_ns;
        bins[i] = height;
        sum->steps[i] = (struct bin){0};
    }
    sum->steps[sum->bins] = (struct bin){0};
    sum->bins = 0;
    return run;
}
