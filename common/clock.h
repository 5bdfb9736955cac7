/* The system's clocks. A header alone, so that the client library can use it too. */
#ifndef COMMON_CLOCK_H
#define COMMON_CLOCK_H

#include <time.h>
#include <unistd.h>

#include "common/numbers.h"

/* -1 if the clock cannot be read. */
static inline int64_t clock_read_ns(clockid_t clock)
{
    struct timespec now;
    return clock_gettime(clock, &now) == 0 ? now.tv_sec * NS_PER_S + now.tv_nsec : -1;
}

static inline int64_t clock_now_ns(void)
{
    return clock_read_ns(CLOCK_MONOTONIC);
}

static inline int64_t clock_now_ms(void)
{
    return clock_now_ns() / NS_PER_MS;
}

static inline int64_t clock_ticks_to_ns(int64_t ticks)
{
    return ticks * (NS_PER_S / sysconf(_SC_CLK_TCK));
}

/* When a process started, or now if `start_ticks` is 0. /proc counts from boot, which unlike the
 * monotonic clock includes the time spent suspended. */
static inline int64_t clock_start_ns(uint64_t start_ticks)
{
    int64_t now_ns = clock_now_ns();
    int64_t age_ns = clock_read_ns(CLOCK_BOOTTIME) - clock_ticks_to_ns((int64_t)start_ticks);
    return start_ticks && age_ns >= 0 && age_ns <= now_ns ? now_ns - age_ns : now_ns;
}

static inline void clock_pause_ms(long milliseconds)
{
    nanosleep(&(struct timespec){milliseconds / 1000, milliseconds % 1000 * NS_PER_MS}, NULL);
}

#endif
