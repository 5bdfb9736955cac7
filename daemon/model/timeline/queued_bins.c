#include "daemon/model/timeline/queued_bins.h"

#include <stdlib.h>

#include "common/alloc.h"

bool bin_queue_add(struct bin_queue *queue, int64_t start_ms, struct equal_bins equal)
{
    struct equal_bins *newest = &queue->newest;
    if (queue->bins == 0) {
        queue->start_ms = start_ms;
        *newest = equal;
    } else if (start_ms != queue->start_ms + queue->bins ||
               queue->bins + equal.count > QUEUE_SPAN_MS || queue->count == QUEUE_STRETCHES) {
        return false;
    } else if (equal.busy_ns == newest->busy_ns && equal.alive_ns == newest->alive_ns) {
        newest->count += equal.count;
    } else {
        queue->earlier[queue->count++] = *newest;
        *newest = equal;
    }
    queue->bins += equal.count;
    return true;
}

static struct bin *spell_out(struct bin *bins, struct equal_bins equal)
{
    for (uint32_t i = 0; i < equal.count; i++)
        bins[i] = (struct bin){equal.busy_ns, equal.alive_ns};
    return bins + equal.count;
}

struct bin_run bin_queue_take(struct bin_queue *queue, struct bin bins[QUEUE_SPAN_MS])
{
    struct bin_run run = {queue->start_ms, 1, queue->bins, bins, NULL};
    for (uint32_t i = 0; i < queue->count; i++)
        bins = spell_out(bins, queue->earlier[i]);
    if (queue->bins > 0)
        spell_out(bins, queue->newest);
    queue->bins = queue->count = 0;
    return run;
}

bool bin_sum_add(struct bin_sum **held, int64_t start_ms, struct equal_bins equal)
{
    if (!*held) {
        *held = alloc_zeroed(1, sizeof **held);
        (*held)->start_ms = start_ms;
    }
    struct bin_sum *sum = *held;
    if (start_ms < sum->start_ms || start_ms + equal.count > sum->start_ms + QUEUE_SPAN_MS)
        return false;
    size_t first = (size_t)(start_ms - sum->start_ms);
    size_t end = first + equal.count;
    sum->steps[first].busy_ns += equal.busy_ns;
    sum->steps[first].alive_ns += equal.alive_ns;
    sum->steps[end].busy_ns -= equal.busy_ns;
    sum->steps[end].alive_ns -= equal.alive_ns;
    sum->bins = end > sum->bins ? end : sum->bins;
    return true;
}

struct bin_run bin_sum_take(struct bin_sum **held, struct bin bins[QUEUE_SPAN_MS])
{
    struct bin_sum *sum = *held;
    struct bin_run run = {sum->start_ms, 1, sum->bins, bins, NULL};
    struct bin height = {0};
    for (size_t i = 0; i < sum->bins; i++) {
        height.busy_ns += sum->steps[i].busy_ns;
        height.alive_ns += sum->steps[i].alive_ns;
        bins[i] = height;
    }
    free(sum);
    *held = NULL;
    return run;
}
