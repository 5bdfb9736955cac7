/* Makes one call for each line of input, so that a test can script a host program.
 *
 * A line is a command, perhaps a name (x, then hexadecimal), then numbers. The answer is the result
 * and the monotonic times around the call. A call that changes errno ends the program. */
#include <errno.h>
#include <inttypes.h>
#include <millimon.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "host.h"

enum { MAX_NAME = 4096, MAX_NUMBERS = 7, FIRST_FD = 3, LAST_FD = 34, ERRNO_CANARY = 12345 };

struct request {
    const char *command;
    char name[MAX_NAME];
    int64_t numbers[MAX_NUMBERS];
};

static void parse(char *line, struct request *request)
{
    *request = (struct request){.command = strtok(line, " \n")};
    CHECK(request->command != NULL);
    size_t count = 0;
    for (char *word; (word = strtok(NULL, " \n"));) {
        if (word[0] != 'x') {
            CHECK(count < MAX_NUMBERS);
            request->numbers[count++] = (int64_t)strtoull(word, NULL, 10);
            continue;
        }
        size_t length = strlen(word) / 2;
        CHECK(length < MAX_NAME);
        for (size_t i = 0; i < length; i++)
            request->name[i] =
                (char)strtol((char[]){word[2 * i + 1], word[2 * i + 2], 0}, NULL, 16);
    }
}

static bool is(const struct request *request, const char *command)
{
    return strcmp(request->command, command) == 0;
}

/* Returns the time that it really took. */
static int64_t spin(int64_t duration_ns)
{
    int64_t start_ns = host_now_ns();
    int64_t elapsed_ns = 0;
    while (elapsed_ns < duration_ns)
        elapsed_ns = host_now_ns() - start_ns;
    return elapsed_ns;
}

/* Maps rather than allocates, so that the growth is the same under a sanitizer. */
static void leak(int64_t size_kb)
{
    size_t bytes = (size_t)size_kb * 1024;
    CHECK(mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1,
               0) != MAP_FAILED);
}

/* The child answers from here on. When it ends, the parent answers with its wait status. */
static int64_t hand_over_to_child(void)
{
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0)
        return getpid();
    int status;
    CHECK(waitpid(child, &status, 0) == child);
    return status;
}

/* As a daemonizing program does: closes everything, then opens things that get the same numbers. */
static void replace_descriptors(void)
{
    for (int fd = FIRST_FD; fd < FD_SETSIZE; fd++)
        close(fd);
    for (int pair[2] = {0, 0}; pair[1] < LAST_FD;)
        CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
}

static int64_t count_disturbed_descriptors(void)
{
    int64_t count = 0;
    char byte;
    for (int fd = FIRST_FD; fd <= LAST_FD; fd++) {
        /* One that the library took in between is not a socket of the pairs, and has a peer's name
         * or is no socket at all. */
        struct sockaddr_storage peer;
        socklen_t length = sizeof peer;
        if (getpeername(fd, (struct sockaddr *)&peer, &length) != 0)
            count += errno == EBADF;
        else if (length == sizeof(sa_family_t))
            count += recv(fd, &byte, 1, MSG_DONTWAIT) >= 0;
    }
    return count;
}

/* A signal that this thread blocks must wait for it, not go to a thread of the library. */
static int64_t receive_blocked_signal(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    kill(getpid(), SIGUSR1);
    usleep(20000);
    return sigwaitinfo(&set, NULL);
}

/* A bit for each standard signal that is blocked, ignored or handled. */
static int64_t claimed_signals(void)
{
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    int64_t claimed = 0;
    for (int number = 1; number < 32; number++) {
        struct sigaction action;
        sigaction(number, NULL, &action);
        if (action.sa_handler != SIG_DFL || sigismember(&blocked, number))
            claimed |= INT64_C(1) << number;
    }
    return claimed;
}

static int64_t act_as_host(const struct request *request)
{
    if (is(request, "spin"))
        return spin(request->numbers[0]);
    if (is(request, "fork"))
        return hand_over_to_child();
    if (is(request, "count_disturbed_descriptors"))
        return count_disturbed_descriptors();
    if (is(request, "receive_blocked_signal"))
        return receive_blocked_signal();
    if (is(request, "claimed_signals"))
        return claimed_signals();
    if (is(request, "leak"))
        leak(request->numbers[0]);
    else if (is(request, "replace_descriptors"))
        replace_descriptors();
    else if (is(request, "exec"))
        CHECK(execl("/proc/self/exe", "puppet", NULL) == 0);
    else if (is(request, "exit"))
        exit((int)request->numbers[0]);
    else if (is(request, "_exit"))
        _exit((int)request->numbers[0]);
    else
        CHECK(!"a known command");
    return 0;
}

static bool call_regions(const struct request *request, int64_t *result)
{
    const int64_t *numbers = request->numbers;
    if (is(request, "define")) {
        *result = millimon_region_define(request->name, (unsigned)numbers[0]);
    } else if (is(request, "begin")) {
        millimon_begin(millimon_region_define(request->name, 0));
    } else if (is(request, "end")) {
        millimon_end(millimon_region_define(request->name, 0));
    } else if (is(request, "end_number")) {
        millimon_end((millimon_region)numbers[0]);
    } else if (is(request, "span")) {
        millimon_region region = millimon_region_define(request->name, 0);
        millimon_begin(region);
        *result = spin(numbers[0]);
        millimon_end(region);
    } else if (is(request, "idle_begin")) {
        millimon_idle_begin();
    } else if (is(request, "idle_end")) {
        millimon_idle_end();
    } else {
        return false;
    }
    return true;
}

/* Events from numbers[0] up to numbers[1], with made-up snapshots: cheap enough for a flood. */
static void record_range(const int64_t *numbers)
{
    for (int64_t number = numbers[0]; number < numbers[1]; number++)
        millimon_event_record((uint64_t)number, &(millimon_snapshot){number, 1, 1, 1, 1, 1});
}

static bool call_events(const struct request *request, int64_t *result)
{
    const int64_t *numbers = request->numbers;
    if (is(request, "event")) {
        millimon_event((uint64_t)numbers[0]);
    } else if (is(request, "record")) {
        millimon_snapshot snapshot = {numbers[1], numbers[2], numbers[3],
                                      numbers[4], numbers[5], numbers[6]};
        millimon_event_record((uint64_t)numbers[0], &snapshot);
    } else if (is(request, "record_range")) {
        record_range(numbers);
    } else if (is(request, "capture")) {
        millimon_snapshot snapshot;
        *result = millimon_snapshot_capture(&snapshot);
        millimon_event_record((uint64_t)numbers[0], &snapshot);
    } else if (is(request, "wall_offset")) {
        millimon_wall_offset_set(numbers[0]);
    } else if (is(request, "stat")) {
        millimon_stat_set(request->name, numbers[0]);
    } else if (is(request, "phase")) {
        millimon_phase(request->name);
    } else if (is(request, "mark")) {
        millimon_mark(request->name);
    } else {
        return false;
    }
    return true;
}

static bool call_lifecycle(const struct request *request, int64_t *result)
{
    if (is(request, "start"))
        *result = millimon_start(NULL);
    else if (is(request, "flush"))
        *result = millimon_flush((int)request->numbers[0]);
    else if (is(request, "status"))
        *result = millimon_status();
    else if (is(request, "stop"))
        millimon_stop();
    else
        return false;
    return true;
}

int main(void)
{
    static char line[2 * MAX_NAME + 256];
    static struct request request;
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("0 0 0"); /* also the answer to exec */
    while (fgets(line, sizeof line, stdin)) {
        parse(line, &request);
        int64_t result = 0;
        int64_t before_ns = host_now_ns();
        errno = ERRNO_CANARY;
        if (call_regions(&request, &result) || call_events(&request, &result) ||
            call_lifecycle(&request, &result))
            CHECK(errno == ERRNO_CANARY);
        else
            result = act_as_host(&request);
        printf("%" PRId64 " %" PRId64 " %" PRId64 "\n", result, before_ns, host_now_ns());
    }
    return 0;
}
