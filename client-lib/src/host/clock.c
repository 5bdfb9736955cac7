#include "client-lib/src/host/clock.h"

enum {
    MAX_BRACKET_TICKS = 1024, /* a wider one was interrupted, and does not place its reading */
    MIN_CALIBRATION_NS = 900000,
};

int64_t clock_unix_offset_ns(void)
{
    static _Atomic int64_t offset_ns;
    int64_t known_ns = LOAD(offset_ns);
    if (known_ns)
        return known_ns;
    int64_t unix_ns = clock_read_ns(CLOCK_REALTIME);
    atomic_compare_exchange_strong(&offset_ns, &known_ns, unix_ns - clock_now_ns());
    return LOAD(offset_ns);
}

/* Two intervals in a row must agree, because one that spans a suspend or a migration is wrong. */
static void calibrate(struct thread_clock *clock, uint64_t tick, int64_t now_ns)
{
    int64_t elapsed_ns = now_ns - clock->anchor_ns;
    if (clock->anchor_ns && elapsed_ns < MIN_CALIBRATION_NS)
        return;
    uint64_t ticks = tick - clock->anchor_tick;
    /* Integers only: the host may trap floating-point exceptions, or test their flags. */
    while (elapsed_ns > INT32_MAX) {
        elapsed_ns /= 2;
        ticks /= 2;
    }
    uint64_t scale = clock->anchor_ns && ticks ? ((uint64_t)elapsed_ns << 32U) / ticks : 0;
    uint64_t change = scale > clock->scale ? scale - clock->scale : clock->scale - scale;
    clock->calibrated = change < scale / 256;
    clock->scale = scale;
    clock->anchor_tick = tick;
    clock->anchor_ns = now_ns;
}

int64_t clock_rebase(struct thread_clock *clock, uint64_t before, int64_t now_ns, uint64_t after)
{
    bool placed = clock->use_ticks && after - before <= MAX_BRACKET_TICKS;
    clock->base_tick = before + (after - before) / 2;
    if (placed)
        calibrate(clock, clock->base_tick, now_ns);
    if (now_ns > clock->last_ns)
        clock->last_ns = now_ns;
    clock->base_ns = clock->last_ns;
    uint64_t to_edge_ns = (uint64_t)(NS_PER_MS - clock->base_ns % NS_PER_MS);
    uint64_t scale = placed && clock->calibrated ? clock->scale : 0;
    clock->ticks_to_edge = scale ? (to_edge_ns << 32U) / scale : 0;
    return clock->base_ns;
}

int64_t clock_read(struct thread_clock *clock)
{
    if (!clock->use_ticks)
        return clock_rebase(clock, 0, clock_now_ns(), 0);
    uint64_t before = clock_tick();
    int64_t now_ns;
    if (clock_extrapolate(clock, before, &now_ns))
        return now_ns;
    now_ns = clock_now_ns();
    return clock_rebase(clock, before, now_ns, clock_tick());
}
