/* Work measured by the thread's own CPU time, so that its shares hold on a loaded machine. The
 * tests compile these programs themselves, since the compiler and its flags are what they vary. */
#ifndef TESTS_SAMPLED_SPIN_H
#define TESTS_SAMPLED_SPIN_H

#include <stdint.h>
#include <time.h>

#define APART __attribute__((noinline))

/* Long enough that the calls between take no share worth counting. */
enum { ROUNDS = 200000 };

static volatile uint64_t state = 1;

/* A macro, so that all of it counts for the line that uses it. */
#define SPIN(factor)                                                                               \
    for (int round = 0; round < ROUNDS; round++)                                                   \
    (state = state * (factor) + 1)

static inline int64_t cpu_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

struct budget {
    int64_t start_us, length_us, calls, next_reading;
};

/* Reads the clock each time that half of what is left should have passed. Each reading invites the
 * scheduler to switch, and a thread that is always switched out between ticks sees no CPU timer. */
static inline int has_time(struct budget *budget)
{
    if (budget->calls++ < budget->next_reading)
        return 1;
    int64_t used_us = cpu_us() - budget->start_us, left_us = budget->length_us - used_us;
    int64_t more = budget->calls * left_us / (used_us + 1) / 2;
    budget->next_reading = more < 8 * budget->calls ? budget->calls + more : 8 * budget->calls;
    return left_us > 0;
}

#endif
