/* What the test programs share. */
#ifndef E2E_HOST_H
#define E2E_HOST_H

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition) host_check(condition, #condition, __FILE__, __LINE__)

static inline void host_check(int holds, const char *condition, const char *file, int line)
{
    if (!holds) {
        fprintf(stderr, "%s:%d: failed: %s\n", file, line, condition);
        _exit(99);
    }
}

static inline int64_t host_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static inline pthread_t host_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, run, argument) == 0);
    return thread;
}

/* Tells the test that this point is reached, and waits for a line or the end of input. */
static inline void host_pause(void)
{
    puts("paused");
    fflush(stdout);
    getchar();
}

#endif
