/* Spends CPU time in each way that its arguments name, all of which are hard to sample. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "spin.h"

APART void repeat(void (*work)(void), int64_t milliseconds)
{
    for (struct budget budget = {cpu_us(), milliseconds * 1000, 0, 1}; has_time(&budget);)
        work();
}

APART void compute(void)
{
    SPIN(3);
}

APART void in_kernel(void)
{
    static char noise[1 << 18];
    int fd = open("/dev/urandom", O_RDONLY);
    state += (uint64_t)read(fd, noise, sizeof noise);
    close(fd);
}

#define WITH_FRAME(name, declaration)                                                              \
    APART void name(void)                                                                          \
    {                                                                                              \
        declaration;                                                                               \
        frame[0] = 1;                                                                              \
        compute();                                                                                 \
        state += frame[0];                                                                         \
    }

static volatile size_t length = 100;

WITH_FRAME(large, volatile char frame[32 << 10] = {0})
WITH_FRAME(untouched, volatile char frame[48 << 10])
WITH_FRAME(huge, volatile char frame[256 << 10])
/* GCC then finds the caller's stack pointer by an expression. */
WITH_FRAME(realigned, _Alignas(64) volatile char frame[64]; volatile char more[length]; more[0] = 1;
           state += more[0])

APART void in_handler(int number)
{
    repeat(compute, 100);
    state += (uint64_t)number;
}

APART void while_blocked(void)
{
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    repeat(compute, 300);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

static pthread_t main_thread;

APART void *after_main(void *unused)
{
    pthread_join(main_thread, NULL);
    repeat(compute, 100);
    return unused;
}

static volatile uint64_t path = 1;

/* Each level calls the next from one of four lines, so hardly two stacks are alike. */
/* NOLINTNEXTLINE(misc-no-recursion) */
APART void wander(int depth)
{
    path = path * 6364136223846793005U + 1;
    if (!depth)
        compute();
    else if (path >> 62U == 0)
        wander(depth - 1), state += 2;
    else if (path >> 62U == 1)
        wander(depth - 1), state *= 3;
    else if (path >> 62U == 2)
        wander(depth - 1), state ^= 4;
    else
        wander(depth - 1), state -= 5;
}

APART void set_up(void)
{
    wander(100);
    state++;
}

int main(int argc, char **argv)
{
    static const struct way {
        const char *word;
        void (*work)(void);
        int milliseconds;
    } ways[] = {{"compute", compute, 100},     {"kernel", in_kernel, 400}, {"large", large, 100},
                {"realigned", realigned, 100}, {"huge", huge, 100},        {"set_up", set_up, 300},
                {"untouched", untouched, 400}};
    for (char **word = argv + 1; word < argv + argc; word++) {
        for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
            if (strcmp(*word, ways[i].word) == 0)
                repeat(ways[i].work, ways[i].milliseconds);
        if (strcmp(*word, "handler") == 0) {
            signal(SIGUSR1, in_handler);
            raise(SIGUSR1);
        } else if (strcmp(*word, "blocked") == 0) {
            while_blocked();
        } else if (strcmp(*word, "leave") == 0) {
            pthread_t thread;
            main_thread = pthread_self();
            pthread_create(&thread, NULL, after_main, NULL);
            pthread_exit(NULL);
        }
    }
    return 0;
}
