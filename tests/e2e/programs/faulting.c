/* faulting WORD...: after a line of input, touches pages and sleeps, and prints what getrusage says
 * of itself and then of its children. It ends after another line.
 *
 * threads: so do threads that end at once.  lasting: and threads that stay.
 * children: and short children.  library: it reports through the library. */
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <millimon.h>

enum { WORKERS = 4, PAGES = 300, SLEEPS = 100 };

static sem_t worked;

static void *work(void *stays)
{
    size_t page = (size_t)getpagesize();
    volatile char *memory =
        mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; memory != MAP_FAILED && i < PAGES; i++)
        memory[i * page] = 1;
    for (int i = 0; i < SLEEPS; i++)
        usleep(100);
    if (stays) {
        sem_post(&worked);
        pause();
    }
    return NULL;
}

static bool has(char **words, const char *word)
{
    while (*words && strcmp(*words, word) != 0)
        words++;
    return *words;
}

static void print_usage(int who)
{
    struct rusage usage;
    getrusage(who, &usage);
    printf("%ld %ld %ld %ld\n", usage.ru_minflt, usage.ru_majflt, usage.ru_nvcsw, usage.ru_nivcsw);
    fflush(stdout);
}

int main(int argc, char **argv)
{
    char line[16];
    pthread_t thread;
    (void)argc;
    sem_init(&worked, 0, 0);
    if (has(argv, "library"))
        millimon_event(0);
    if (!fgets(line, sizeof line, stdin))
        return 1;
    work(NULL);
    for (int i = 0; i < WORKERS; i++) {
        if (has(argv, "threads") && pthread_create(&thread, NULL, work, NULL) == 0)
            pthread_join(thread, NULL);
        if (has(argv, "lasting") && pthread_create(&thread, NULL, work, &worked) == 0)
            sem_wait(&worked);
        if (has(argv, "children") && fork() == 0)
            _exit(work(NULL) != NULL);
        wait(NULL);
    }
    print_usage(RUSAGE_SELF);
    print_usage(RUSAGE_CHILDREN);
    if (!fgets(line, sizeof line, stdin))
        return 1;
    /* A sanitizer's search for leaks would add a process and many faults. */
    millimon_stop();
    _exit(0);
}
