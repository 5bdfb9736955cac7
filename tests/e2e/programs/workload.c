/* Uninstrumented work for `millimon run` and `watch` to measure. The first argument picks the kind.
 * Most kinds end by printing the CPU seconds that they and their waited-for children used. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MS INT64_C(1000000)

static int64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000 * MS + now.tv_nsec;
}

static void burn(int64_t cpu_ms)
{
    int64_t end_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + cpu_ms * MS;
    while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns)
        continue;
}

static void require(int condition)
{
    if (!condition) {
        perror("workload");
        _exit(99);
    }
}

static pid_t split(void)
{
    pid_t pid = fork();
    require(pid >= 0);
    return pid;
}

static void wait_for_all(void)
{
    while (wait(NULL) > 0)
        continue;
}

/* Until a line, or the end of standard input. */
static void wait_for_input(void)
{
    char byte;
    while (read(STDIN_FILENO, &byte, 1) > 0 && byte != '\n')
        continue;
}

static void say_ready(void)
{
    dprintf(STDOUT_FILENO, "%d\n", getpid());
}

static double used_s(int who)
{
    struct rusage usage;
    getrusage(who, &usage);
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

/* Skips exit handlers, whose time nobody could print. */
static _Noreturn void finish(void)
{
    dprintf(STDOUT_FILENO, "%.6f\n", used_s(RUSAGE_SELF) + used_s(RUSAGE_CHILDREN));
    _exit(0);
}

static long number(char **arguments)
{
    require(arguments[0] != NULL);
    return strtol(arguments[0], NULL, 10);
}

static void command(char **arguments)
{
    if (split() == 0)
        require(execvp(arguments[0], arguments) == 0);
    wait_for_all();
}

static void short_children(char **arguments)
{
    for (long i = 0; i < number(arguments); i++) {
        if (split() == 0) {
            burn(1);
            _exit(0);
        }
        wait_for_all();
    }
}

static void write_bytes(long count)
{
    static char block[1000];
    int fd = open("/dev/null", O_WRONLY);
    for (long done = 0; done < count; done += (long)sizeof block)
        require(write(fd, block, sizeof block) == sizeof block);
    close(fd);
}

/* Each uses 20 ms and writes a million bytes, and prints its own time. */
static void orphans(char **arguments)
{
    for (long i = 0; i < number(arguments); i++) {
        int ends[2];
        pid_t orphan;
        require(pipe(ends) == 0);
        if (split() == 0) {
            if ((orphan = split()) != 0)
                _exit(write(ends[1], &orphan, sizeof orphan) < 0);
            burn(20);
            write_bytes(1000000);
            finish();
        }
        require(read(ends[0], &orphan, sizeof orphan) == sizeof orphan);
        wait_for_all();
        while (kill(orphan, 0) == 0)
            usleep(2000);
        close(ends[0]);
        close(ends[1]);
    }
}

/* The kernel discards the child's figures, so it lingers to be sampled, and prints its own. */
static void ignored_child(char **arguments)
{
    signal(SIGCHLD, SIG_IGN);
    if (split() == 0) {
        burn(number(arguments));
        say_ready();
        wait_for_input();
        finish();
    }
    wait_for_all();
}

static void *start_child(void *name)
{
    if (split() == 0) {
        prctl(PR_SET_NAME, name);
        burn(50);
        say_ready();
        wait_for_input();
        _exit(7);
    }
    wait_for_all();
    return NULL;
}

static void thread_child(char **arguments)
{
    pthread_t thread;
    require(pthread_create(&thread, NULL, start_child, arguments[0]) == 0);
    pthread_join(thread, NULL);
}

/* Prints when each of 40 spells of work began and ended, and the CPU time that it got. */
static void *alternate(void *unused)
{
    enum { SPELLS = 40 };
    int64_t spells[SPELLS][3];
    say_ready();
    wait_for_input();
    for (int i = 0; i < SPELLS; i++) {
        usleep(5000);
        int64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        spells[i][0] = clock_ns(CLOCK_MONOTONIC);
        burn(5);
        spells[i][1] = clock_ns(CLOCK_MONOTONIC);
        spells[i][2] = clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
    }
    usleep(5000);
    for (int i = 0; i < SPELLS; i++)
        dprintf(STDOUT_FILENO, "%lld %lld %lld%c", (long long)spells[i][0], (long long)spells[i][1],
                (long long)spells[i][2], i == SPELLS - 1 ? '\n' : ',');
    return unused;
}

static void pattern(char **arguments)
{
    pthread_t thread;
    require(pthread_create(&thread, NULL, alternate, arguments) == 0);
    pthread_join(thread, NULL);
}

/* Goes on until standard input ends. */
static void ping_pong(char **arguments)
{
    (void)arguments;
    int out[2], back[2];
    char byte = 0;
    require(pipe(out) == 0 && pipe(back) == 0);
    if (split() == 0) {
        close(out[1]);
        while (read(out[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1)
            continue;
        _exit(0);
    }
    fcntl(STDIN_FILENO, F_SETFL, O_NONBLOCK);
    while (read(STDIN_FILENO, &byte, 1) != 0)
        for (int i = 0; i < 100; i++)
            require(write(out[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1);
    close(out[1]);
    wait_for_all();
}

static void *touch_mb(long mb)
{
    void *memory = mmap(NULL, (size_t)mb << 20U, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    require(memory != MAP_FAILED);
    return memory;
}

static void last_moment(char **arguments)
{
    munmap(touch_mb(number(arguments)), (size_t)number(arguments) << 20U);
    write_bytes(5000000);
}

static void hold(char **arguments)
{
    touch_mb(number(arguments));
    burn(100);
    say_ready();
    wait_for_input();
    burn(100);
}

/* Prints each signal's number and sender, until SIGTERM. */
static void signals(char **arguments)
{
    (void)arguments;
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    say_ready();
    for (siginfo_t info = {0}; info.si_signo != SIGTERM;)
        if (sigwaitinfo(&all, &info) > 0)
            dprintf(STDOUT_FILENO, "%d %d\n", info.si_signo, info.si_pid);
    _exit(5);
}

/* These two run a command in a group or session of its own, if this process leads none yet. */
static void own_group(char **arguments)
{
    setpgid(0, 0);
    require(execvp(arguments[0], arguments) == 0);
}

static void own_session(char **arguments)
{
    setsid();
    require(execvp(arguments[0], arguments) == 0);
}

/* Runs a command on a kernel that seems to refuse a system call. */
static void without(unsigned call, unsigned error, char **arguments)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof rules / sizeof rules[0], rules};
    require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
    require(execvp(arguments[0], arguments) == 0);
}

static void without_perf(char **arguments)
{
    without(SYS_perf_event_open, EACCES, arguments);
}

static void without_kcmp(char **arguments)
{
    without(SYS_kcmp, EPERM, arguments);
}

static void without_pidfd(char **arguments)
{
    enum { PIDFD_OPEN = 434 }; /* on every architecture, and missing from older headers */
    without(PIDFD_OPEN, EPERM, arguments);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*work)(char **arguments);
    } kinds[] = {
        {"command", command},
        {"short-children", short_children},
        {"orphans", orphans},
        {"ignored-child", ignored_child},
        {"thread-child", thread_child},
        {"pattern", pattern},
        {"ping-pong", ping_pong},
        {"last-moment", last_moment},
        {"hold", hold},
        {"signals", signals},
        {"own-group", own_group},
        {"own-session", own_session},
        {"without-perf", without_perf},
        {"without-kcmp", without_kcmp},
        {"without-pidfd", without_pidfd},
    };
    for (size_t i = 0; argc > 1 && i < sizeof kinds / sizeof kinds[0]; i++) {
        if (strcmp(argv[1], kinds[i].name) == 0) {
            kinds[i].work(argv + 2);
            finish();
        }
    }
    return 2;
}
