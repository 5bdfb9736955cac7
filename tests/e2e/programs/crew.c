/* crew MODE THREADS [COUNT]: threads that allocate nothing themselves.
 *
 *   steps      each passes through a region again and again, while main records COUNT events
 *   pairs      each passes through COUNT regions three times, between two phases; then main pauses
 *   die        likewise, but main is killed instead
 *   headless   likewise, but main ends alone
 *   memo       main alone profiles a function with 1,000 new inputs in each of COUNT events
 *   listen     each waits in a region with MILLIMON_MEMORY, while main keeps 20 MB in another
 *   crash      each waits in one of COUNT regions, and one more crashes in another */
#include <millimon.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "host.h"

static int threads, count;
static millimon_region regions[4096];
static pthread_barrier_t all;

static void start(void *(*run)(void *))
{
    pthread_barrier_init(&all, NULL, (unsigned)threads + 1);
    for (intptr_t i = 0; i < threads; i++)
        host_thread(run, &regions[i % (count ? count : 1)]);
    pthread_barrier_wait(&all);
}

static void define_regions(void)
{
    for (int i = 0; i < count; i++) {
        char name[32];
        snprintf(name, sizeof name, "region %d", i);
        regions[i] = millimon_region_define(name, 0);
    }
}

static void *step(void *unused)
{
    for (;;) {
        MILLIMON_SCOPE("step");
        pthread_barrier_wait(&all);
    }
    return unused;
}

static void steps(void)
{
    start(step);
    for (int event = 0; event < count; event++) {
        usleep(1000);
        pthread_barrier_wait(&all);
        millimon_event((uint64_t)event);
    }
}

static void *pass_through(void *unused)
{
    pthread_barrier_wait(&all);
    pthread_barrier_wait(&all);
    for (int i = 0; i < 3 * count; i++) {
        millimon_begin(regions[i % count]);
        millimon_end(regions[i % count]);
    }
    pthread_barrier_wait(&all);
    pause();
    return unused;
}

static void pairs(void)
{
    start(pass_through);
    millimon_phase("pairs");
    millimon_event(0);
    define_regions();
    pthread_barrier_wait(&all);
    pthread_barrier_wait(&all);
    millimon_event(1);
    millimon_phase(NULL);
}

static void memo(void)
{
    millimon_memo *profile;
    millimon_event(0);
    CHECK(millimon_memo_create(&(millimon_memo_options){.size = sizeof(millimon_memo_options),
                                                        .name = "f",
                                                        .inputs = 1,
                                                        .types = (millimon_type[]){MILLIMON_INT}},
                               &profile) == 0);
    for (int input = 1; input <= 1000 * count; input++) {
        millimon_memo_record(profile, (const void *[]){&input});
        if (input % 1000 == 0)
            millimon_event((uint64_t)input / 1000);
    }
}

static void *listen_in_region(void *unused)
{
    millimon_region region = millimon_region_define("listen", MILLIMON_MEMORY);
    millimon_begin(region);
    pthread_barrier_wait(&all);
    pthread_barrier_wait(&all);
    millimon_end(region);
    pthread_barrier_wait(&all);
    return unused;
}

static void listen_and_store(void)
{
    enum { BLOCK_BYTES = 100 << 10 };
    start(listen_in_region);
    millimon_region store = millimon_region_define("store", MILLIMON_MEMORY);
    for (int i = 0; i < 200; i++) {
        millimon_begin(store);
        void *block = mmap(NULL, BLOCK_BYTES, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
        CHECK(block != MAP_FAILED);
        millimon_end(store);
    }
    pthread_barrier_wait(&all);
    pthread_barrier_wait(&all);
}

static void *stay(void *region)
{
    millimon_begin(*(millimon_region *)region);
    pthread_barrier_wait(&all);
    pause();
    return NULL;
}

static void crash(void)
{
    define_regions();
    start(stay);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    MILLIMON_SCOPE("culprit");
    abort();
}

int main(int argc, char **argv)
{
    CHECK(argc >= 3);
    threads = (int)strtol(argv[2], NULL, 10);
    count = argc > 3 ? (int)strtol(argv[3], NULL, 10) : 0;
    if (strcmp(argv[1], "steps") == 0) {
        steps();
    } else if (strcmp(argv[1], "pairs") == 0) {
        pairs();
        host_pause();
    } else if (strcmp(argv[1], "die") == 0) {
        pairs();
        raise(SIGKILL);
    } else if (strcmp(argv[1], "headless") == 0) {
        pairs();
        pthread_exit(NULL);
    } else if (strcmp(argv[1], "memo") == 0) {
        memo();
    } else if (strcmp(argv[1], "listen") == 0) {
        listen_and_store();
    } else {
        crash();
    }
    return 0;
}
