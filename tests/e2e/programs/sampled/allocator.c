/* Its allocator starts a thread on first use, as those with background threads do. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "spin.h"

void *libc_malloc(size_t size) __asm__("__libc_malloc");

static void *background(void *unused)
{
    return unused;
}

void *malloc(size_t size)
{
    static atomic_flag started = ATOMIC_FLAG_INIT;
    pthread_t thread;
    if (!atomic_flag_test_and_set(&started)) {
        alarm(10); /* a deadlock ends the program instead of outliving the test */
        pthread_create(&thread, NULL, background, NULL);
    }
    return libc_malloc(size);
}

int main(void)
{
    struct budget budget = {cpu_us(), 100000, 0, 1};
    while (has_time(&budget))
        SPIN(3);
    return 0;
}
