/* Processes and threads that come and go. A unit of work is one event and one span. Each process
 * prints its job's name and how many units it did.
 *
 *   bench_churn threads        starts and ends threads until its input ends
 *   bench_churn forks          forks a child for each line of input, which names the child's ending
 *   bench_churn job ENDING     forks one child; both end that way
 *   bench_churn execed NUMBER  goes on from that event
 *
 * An ending is exit, kill, exec or flush. Only the last waits until all its work is stored. */
#include <millimon.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_THREADS = 8, MAX_UNITS = 20, PAUSE_MS = 20, FLUSH_TIMEOUT_MS = 60000 };

static atomic_ulong next_event;

static void require(int holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "bench_churn: cannot %s\n", what);
    exit(1);
}

static void *work(void *unused)
{
    for (int left = 1 + (int)syscall(SYS_gettid) % MAX_UNITS; left > 0; left--) {
        millimon_event(next_event++);
        MILLIMON_SCOPE("unit");
        usleep(200);
    }
    return unused;
}

static void flush(void)
{
    require(millimon_flush(FLUSH_TIMEOUT_MS) == 0, "flush");
}

static void print_units(void)
{
    dprintf(STDOUT_FILENO, "%s %lu\n", getenv("MILLIMON_JOB"), (unsigned long)next_event);
}

static _Noreturn void work_and_end(const char *ending)
{
    work(NULL);
    flush(); /* what dies before the daemon has heard of it leaves nothing */
    work(NULL);
    if (strcmp(ending, "exec") == 0) {
        char number[32];
        snprintf(number, sizeof number, "%lu", (unsigned long)next_event);
        execl("/proc/self/exe", "bench_churn", "execed", number, NULL);
        require(0, "exec");
    }
    if (strcmp(ending, "flush") == 0)
        flush();
    print_units();
    if (strcmp(ending, "kill") == 0)
        raise(SIGKILL);
    exit(0);
}

static void run_child(const char *ending)
{
    work(NULL);
    pid_t child = fork();
    if (child == 0) {
        next_event = 0;
        work_and_end(ending);
    }
    require(child > 0 && waitpid(child, NULL, 0) == child, "fork");
}

static void run_threads(unsigned count)
{
    pthread_t threads[MAX_THREADS];
    for (unsigned i = 0; i < count; i++)
        require(pthread_create(&threads[i], NULL, work, NULL) == 0, "start a thread");
    for (unsigned i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "threads") == 0) {
        for (unsigned i = 0; !poll(&(struct pollfd){.fd = 0, .events = POLLIN}, 1, PAUSE_MS); i++)
            run_threads(1 + i % MAX_THREADS);
        work_and_end("flush");
    }
    if (argc == 2 && strcmp(argv[1], "forks") == 0) {
        for (char line[32]; fgets(line, sizeof line, stdin);) {
            line[strcspn(line, "\n")] = '\0';
            run_child(line);
        }
        work_and_end("flush");
    }
    if (argc == 3 && strcmp(argv[1], "job") == 0) {
        run_child(argv[2]);
        work_and_end(argv[2]);
    }
    require(argc == 3 && strcmp(argv[1], "execed") == 0, "understand the arguments");
    next_event = strtoul(argv[2], NULL, 10);
    work_and_end("exit");
}
