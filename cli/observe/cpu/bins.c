#include "cli/observe/cpu/bins.h"

#include <string.h>

#include "common/alloc.h"
#include "common/numbers.h"

/* Another process's clock advances on the scheduler's tick, which is at most this long. */
#define TICK_NS (10 * NS_PER_MS)

void spans_init(struct spans *spans, struct bin_sink sink, uint32_t cpu_count, int64_t alive,
                int64_t start_ns)
{
    *spans = (struct spans){
        .sink = sink,
        .cpus = alloc_zeroed(cpu_count, sizeof *spans->cpus),
        .cpu_count = cpu_count,
        .alive = alive,
        .cursor_ns = start_ns,
        .start_ms = start_ns / NS_PER_MS,
    };
}

static void occupy(struct spans *spans, uint32_t cpu, struct occupant next)
{
    struct occupant *now = &spans->cpus[cpu];
    spans->running += (next.tid != 0) - (now->tid != 0);
    spans->guesses += (uint32_t)(next.guessed - now->guessed);
    *now = next;
}

void spans_guess(struct spans *spans, uint32_t cpu, uint32_t tid)
{
    if (cpu < spans->cpu_count)
        occupy(spans, cpu, (struct occupant){.tid = tid, .guessed = 1});
}

/* The cursor is on a bin's edge. */
static void hand_over(struct spans *spans)
{
    size_t count = (size_t)(spans->cursor_ns / NS_PER_MS - spans->start_ms);
    if (count == 0)
        return;
    for (size_t i = 0; i < count; i++)
        spans->busy_ns += (int64_t)spans->bins[i].busy_ns;
    spans->sink.take(spans->sink.context, spans->start_ms, 1, spans->bins, count);
    memset(spans->bins, 0, count * sizeof spans->bins[0]);
    spans->start_ms += (int64_t)count;
}

static void advance(struct spans *spans, int64_t until_ns)
{
    while (spans->cursor_ns < until_ns) {
        int64_t bin_ms = spans->cursor_ns / NS_PER_MS;
        int64_t span_ns = min_i64(until_ns, (bin_ms + 1) * NS_PER_MS) - spans->cursor_ns;
        struct bin *bin = &spans->bins[bin_ms - spans->start_ms];
        bin->busy_ns += (uint64_t)(span_ns * spans->running);
        bin->alive_ns += (uint64_t)(span_ns * max_i64(spans->alive, spans->running));
        spans->cursor_ns += span_ns;
        if (spans->cursor_ns == (spans->start_ms + SPANS_BATCH) * NS_PER_MS)
            hand_over(spans);
    }
}

void spans_apply(struct spans *spans, const struct change *change)
{
    advance(spans, change->time_ns);
    for (uint32_t cpu = 0; spans->guesses && cpu < spans->cpu_count; cpu++)
        if (spans->cpus[cpu].guessed && spans->cpus[cpu].tid == change->tid)
            occupy(spans, cpu, (struct occupant){0});
    bool on = change->kind == CHANGE_ON || change->kind == CHANGE_BIRTH;
    if (change->cpu < spans->cpu_count)
        occupy(spans, change->cpu, (struct occupant){.tid = on ? change->tid : 0});
    spans->alive += (change->kind == CHANGE_BIRTH) - (change->kind == CHANGE_DEATH);
}

void spans_flush(struct spans *spans, int64_t until_ms)
{
    advance(spans, until_ms * NS_PER_MS);
    hand_over(spans);
}

static void put_bin(struct spread *spread, int64_t span_ms, int64_t busy_ns, int64_t alive_ns)
{
    struct bin bin = {(uint64_t)busy_ns, (uint64_t)alive_ns};
    spread->sink.take(spread->sink.context, spread->next_ms, (uint32_t)span_ms, &bin, 1);
    spread->counted_ns += busy_ns;
    spread->next_ms += span_ms;
}

void spread_advance(struct spread *spread, int64_t until_ms, int64_t cpu_ns, int64_t threads)
{
    while (spread->next_ms < until_ms) {
        int64_t span_ms = min_i64(until_ms - spread->next_ms, FRAME_MAX_BUSY_SPAN_MS);
        int64_t span_ns = span_ms * NS_PER_MS;
        int64_t owed_ns = max_i64(cpu_ns - spread->counted_ns, 0);
        int64_t alive_ns = span_ns * threads;
        /* More than a tick explains was done by threads that came and went between readings. */
        if (owed_ns > alive_ns + TICK_NS * threads)
            alive_ns = max_i64(alive_ns, min_i64(owed_ns, span_ns * spread->cpu_count));
        int64_t busy_ns = min_i64(min_i64(owed_ns, alive_ns), span_ns * spread->cpu_count);
        put_bin(spread, span_ms, busy_ns, alive_ns);
    }
    spread->threads = threads;
}

void spread_finish(struct spread *spread, int64_t until_ms, int64_t cpu_ns)
{
    int64_t threads = max_i64(spread->threads, 1);
    spread_advance(spread, until_ms - FRAME_MAX_BUSY_SPAN_MS, cpu_ns, threads);
    int64_t span_ms = max_i64(until_ms - spread->next_ms, 1);
    int64_t busy_ns = max_i64(cpu_ns - spread->counted_ns, 0);
    put_bin(spread, span_ms, busy_ns, max_i64(busy_ns, span_ms * NS_PER_MS * threads));
}
