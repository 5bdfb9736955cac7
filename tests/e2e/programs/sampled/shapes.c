/* Does 100 ms of work in each way that its arguments name; any other argument is a library. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

APART void repeat(void (*work)(void))
{
    for (struct budget budget = {cpu_us(), 100000, 0, 1}; has_time(&budget);)
        work();
}

static inline __attribute__((always_inline)) void inner(void)
{
    SPIN(3); /* line: inner */
}

APART void outer(void)
{
    state++;
    inner(); /* line: outer */
}

APART void in_thread(void)
{
    SPIN(5);
}

APART void in_fork(void)
{
    SPIN(7);
}

/* The C library's functions keep no frames. */
APART void in_libc(void)
{
    static char block[1 << 20];
    static void *(*volatile fill)(void *, int, size_t) = memset;
    for (int i = 0; i < 20; i++)
        fill(block, i, sizeof block);
}

static void *run_thread(void *unused)
{
    repeat(in_thread);
    return unused;
}

static void start_thread(void)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_thread, NULL) == 0)
        pthread_join(thread, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

APART void in_present(void)
{
    SPIN(9);
}

static void *run_present(void *unused)
{
    puts("ready");
    fflush(stdout);
    getchar();
    repeat(in_present);
    return unused;
}

/* A thread that is there before it is told to work. */
static void start_present(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_present, NULL) == 0)
        pthread_join(thread, NULL);
}

static void *run_briefly(void *unused)
{
    for (int i = 0; i < 3; i++)
        in_thread();
    return unused;
}

static void start_brief_threads(void)
{
    pthread_t thread;
    while (clock() < CLOCKS_PER_SEC * 6 / 10 &&
           pthread_create(&thread, NULL, run_briefly, NULL) == 0)
        pthread_join(thread, NULL);
}

static void start_fork(void)
{
    if (fork() == 0) {
        repeat(in_fork);
        _exit(0);
    }
    wait(NULL);
}

static void load(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    void (*const *entry)(void) = library ? dlsym(library, "entry") : NULL;
    if (!entry)
        exit(1);
    repeat(*entry);
    dlclose(library);
}

static uintptr_t wild_address;

/* As code without frame pointers may, it keeps data in the frame register. */
APART void wild(void)
{
#ifdef __x86_64__
    long rounds = ROUNDS;
    __asm__ volatile("xchg %1, %%rbp; 1: dec %0; jnz 1b; xchg %1, %%rbp"
                     : "+c"(rounds), "+d"(wild_address));
#endif
}

/* Points it at nothing, at a guard page within the stack, and at a frame that is its own caller. */
static void go_wild(void)
{
    _Alignas(4096) char guard[4096];
    volatile uintptr_t cycle[2] = {(uintptr_t)cycle, 0};
    mprotect(guard, sizeof guard, PROT_NONE);
    uintptr_t addresses[] = {UINTPTR_MAX - 7, (uintptr_t)guard, (uintptr_t)cycle};
    for (size_t i = 0; i < sizeof addresses / sizeof *addresses; i++) {
        wild_address = addresses[i];
        repeat(wild);
    }
    wild_address = 0;
    mprotect(guard, sizeof guard, PROT_READ | PROT_WRITE);
}

int main(int argc, char **argv)
{
    for (char **word = argv + 1; word < argv + argc; word++) {
        if (strcmp(*word, "inlined") == 0)
            repeat(outer);
        else if (strcmp(*word, "libc") == 0)
            repeat(in_libc);
        else if (strcmp(*word, "thread") == 0)
            start_thread();
        else if (strcmp(*word, "present") == 0)
            start_present();
        else if (strcmp(*word, "brief") == 0)
            start_brief_threads();
        else if (strcmp(*word, "fork") == 0)
            start_fork();
        else if (strcmp(*word, "wild") == 0)
            go_wild();
        else if (strcmp(*word, "wait") == 0)
            getchar();
        else if (strcmp(*word, "kill") == 0)
            raise(SIGKILL);
        else
            load(*word);
    }
    return 0;
}
