/* interrupted HOW CALLS: a signal handler leaves a loop of library calls for good, by "jump" or
 * "exit". CALLS is regions, events, phases or memo. */
#include <millimon.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>

#include "host.h"

enum { JUMPS = 200, LATER_CALLS = 100, EXIT_CODE = 7 };

static const char *calls;
static millimon_memo *memo;
static sigjmp_buf landing;
static pthread_t worker;
static atomic_bool leaving;

static void call(uint64_t number)
{
    if (calls[0] == 'r') {
        MILLIMON_SCOPE("step");
    } else if (calls[0] == 'e') {
        millimon_event_record(number % LATER_CALLS, NULL);
    } else if (calls[0] == 'p') {
        millimon_phase("phase");
    } else {
        millimon_memo_record(memo, NULL);
    }
}

static void *call_when_leaving(void *unused)
{
    while (!leaving)
        usleep(1000);
    call(0);
    millimon_event(UINT32_MAX);
    return unused;
}

static void join_worker(void)
{
    leaving = 1;
    pthread_join(worker, NULL);
}

static void jump(int number)
{
    siglongjmp(landing, number);
}

static void leave(int number)
{
    (void)number;
    exit(EXIT_CODE); /* NOLINT(bugprone-signal-handler): as many real programs do */
}

static void call_until_interrupted(void)
{
    if (sigsetjmp(landing, 1))
        return;
    ualarm(200, 0);
    for (uint64_t number = 0;; number++)
        call(number);
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    calls = argv[2];
    CHECK(millimon_memo_create(&(millimon_memo_options){sizeof(millimon_memo_options), .name = "f"},
                               &memo) == 0);
    MILLIMON_SCOPE("main");
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    worker = host_thread(call_when_leaving, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    atexit(join_worker);
    signal(SIGALRM, strcmp(argv[1], "jump") == 0 ? jump : leave);
    for (int i = 0; i < JUMPS; i++) {
        MILLIMON_SCOPE("try");
        call_until_interrupted();
    }
    for (uint64_t i = 0; i < LATER_CALLS; i++) {
        MILLIMON_SCOPE("after");
        millimon_event(LATER_CALLS + i);
    }
    return EXIT_CODE;
}
