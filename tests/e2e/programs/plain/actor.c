/* actor NUMBER
 * One process of a tree that a test directs. It takes lines of "STEP NUMBER" from the FIFO
 * actor-NUMBER, until that is closed. It answers its start and each step with that number, its
 * pid and its CPU nanoseconds. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MOST_BLOCKS = 64, STACK_BYTES = 256 * 1024 };

static char **program; /* its arguments */
static struct block {
    void *start;
    size_t size;
} blocks[MOST_BLOCKS];
static int block_count;
static pthread_barrier_t burnt;

static void require(int condition)
{
    if (!condition) {
        perror("actor");
        _exit(99);
    }
}

static long long clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void burn(long cpu_ms)
{
    long long end_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + cpu_ms * 1000000;
    while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns)
        continue;
}

static void *burn_and_stay(void *cpu_ms)
{
    burn(*(long *)cpu_ms);
    pthread_barrier_wait(&burnt);
    for (;;)
        pause();
    return NULL;
}

static void start_thread(long cpu_ms)
{
    pthread_t thread;
    pthread_barrier_init(&burnt, NULL, 2);
    require(pthread_create(&thread, NULL, burn_and_stay, &cpu_ms) == 0);
    pthread_barrier_wait(&burnt);
    pthread_barrier_destroy(&burnt);
}

/* In small pages, whatever the machine's setting. */
static struct block map(size_t size)
{
    void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(start != MAP_FAILED);
    madvise(start, size, MADV_NOHUGEPAGE);
    return (struct block){start, size};
}

static void write_to(struct block block)
{
    for (size_t at = 0; at < block.size; at += 4096)
        ((volatile char *)block.start)[at] = 1;
}

static void take(long mb)
{
    require(block_count < MOST_BLOCKS);
    blocks[block_count] = map((size_t)mb << 20U);
    write_to(blocks[block_count++]);
}

static void drop(void)
{
    require(block_count-- > 0 && munmap(blocks[block_count].start, blocks[block_count].size) == 0);
}

static int serve(void *number);

static void share(long number, int flags)
{
    struct block stack = map(STACK_BYTES);
    *(long *)stack.start = number;
    require(clone(serve, (char *)stack.start + stack.size, CLONE_VM | SIGCHLD | flags,
                  stack.start) > 0);
}

/* NOLINTBEGIN(misc-no-recursion): a child goes on with steps of its own */
static void split(long number, long pid)
{
    require(pid >= 0);
    if (pid == 0)
        serve(&number);
}

/* NOLINTNEXTLINE(readability-function-cognitive-complexity): a flat list */
static void act(const char *step, long number)
{
    /* Longer with each exec, so that the stack moves even if addresses are not randomised. */
    char word[4096];
    snprintf(word, sizeof word, "%*ld", (int)strlen(program[1]) + 32, number);
    char *words[] = {program[0], word, NULL};
    pid_t pid;
    if (strcmp(step, "burn") == 0)
        burn(number);
    else if (strcmp(step, "thread") == 0)
        start_thread(number);
    else if (strcmp(step, "take") == 0)
        take(number);
    else if (strcmp(step, "drop") == 0)
        drop();
    else if (strcmp(step, "write") == 0)
        write_to(blocks[number]);
    else if (strcmp(step, "fork") == 0)
        split(number, fork());
    else if (strcmp(step, "sibling") == 0)
        split(number, syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0));
    else if (strcmp(step, "share") == 0)
        share(number, 0);
    else if (strcmp(step, "vfork") == 0)
        share(number, CLONE_VFORK);
    else if (strcmp(step, "spawn") == 0)
        require(posix_spawn(&pid, program[0], NULL, NULL, words, environ) == 0);
    else if (strcmp(step, "exec") == 0)
        require(execv(program[0], words) == 0);
    else if (strcmp(step, "wait") == 0)
        waitpid((pid_t)number, NULL, 0);
    else if (strcmp(step, "adopt") == 0)
        prctl(PR_SET_CHILD_SUBREAPER, 1);
    else if (strcmp(step, "ignore") == 0)
        signal(SIGCHLD, SIG_IGN);
    else if (strcmp(step, "hide") == 0)
        prctl(PR_SET_DUMPABLE, 0);
    else
        require(strcmp(step, "exit") == 0);
}

static int serve(void *number)
{
    long own = *(long *)number;
    char line[64];
    snprintf(line, sizeof line, "actor-%ld", own);
    int fifo = open(line, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    require(fifo >= 0 && fcntl(fifo, F_SETFL, 0) == 0);
    for (bool ends = false;;) {
        /* Not by stdio, whose state a process in the same address space may be using. */
        int size = snprintf(line, sizeof line, "%ld %d %lld\n", own, getpid(),
                            clock_ns(CLOCK_PROCESS_CPUTIME_ID));
        require(write(STDOUT_FILENO, line, (size_t)size) == size);
        char step[64] = "";
        if (ends || read(fifo, step, sizeof step - 1) <= 0)
            _exit(0);
        char *argument = step;
        ends = strcmp(strsep(&argument, " "), "exit") == 0;
        act(step, strtol(argument, NULL, 10));
    }
}
/* NOLINTEND(misc-no-recursion) */

int main(int argc, char **argv)
{
    require(argc == 2);
    program = argv;
    long number = strtol(argv[1], NULL, 10);
    return serve(&number);
}
