/* Uses MemoiProf's interface as generated code does: memoize SCENARIO PATH [ID]. */
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/wait.h>

#include "MemoiProfiler.h"
#include "host.h"

static const char *id, *path;
static MemoiProf *profile;

static void init(void)
{
    profile = mp_init("f(int)", id, path, 1, 1, MP_INT, MP_INT);
    mp_set_call_sites(profile, 1, "global");
}

static void squares(int calls, int distinct)
{
    for (int k = 0; k < calls; k++) {
        int x = k % distinct;
        int y = x * x;
        mp_inc(profile, &x, &y);
    }
}

static void mixed(void)
{
    profile = mp_init("g(int,float,double)", id, path, 3, 2, MP_INT, MP_FLOAT, MP_DOUBLE, MP_DOUBLE,
                      MP_INT);
    mp_set_call_sites(profile, 2, "a.c:1", "b.c:2");
    mp_set_approx(profile, strcmp(id, "approx") == 0 ? MP_APPROX_ON : MP_APPROX_OFF, 8);
    for (int k = 0; k < 4; k++)
        mp_inc(profile, &(int[]){-1, -1, -2, 3}[k], &(float){0.1F}, &(double){0.1},
               &(double){k + 1}, &(int){-k});
}

static void periodic(void)
{
    init();
    mp_set_periodic_reporting(profile, MP_PERIODIC_ON, 4);
    squares(12, 3);
}

static void fixed(void)
{
    init();
    mp_set_sampling(profile, MP_SAMPLING_FIXED, 4);
    squares(10, 10);
}

static void culled(void)
{
    init();
    mp_set_culling(profile, MP_CULLING_ON, 0.01F);
    squares(10, 2);
}

/* Of 20 calls, input 0 has 17, input 1 exactly a tenth, and input 2 less. */
static void tenth(void)
{
    init();
    mp_set_culling(profile, MP_CULLING_ON, 0.1F);
    squares(15, 1);
    squares(5, 3);
}

static void sampled(void)
{
    init();
    mp_set_sampling(profile, MP_SAMPLING_RANDOM, 10);
    squares(100000, 10);
}

static void many(void)
{
    init();
    mp_set_culling(profile, MP_CULLING_ON, 0.5F);
    squares(10, 1);
    for (int x = 0; x < 300000; x++)
        mp_inc(profile, &x, &x);
}

static void exits(void)
{
    init();
    squares(10, 2);
    CHECK(chdir("/") == 0);
    exit(0);
}

static void waits(void)
{
    init();
    squares(10, 2);
    host_pause();
}

static void killed(void)
{
    periodic();
    raise(SIGKILL);
}

static atomic_bool done;

static void *hold_the_lock_often(void *unused)
{
    while (!done)
        squares(2, 2);
    return unused;
}

static void forks(void)
{
    init();
    pthread_t thread = host_thread(hold_the_lock_often, NULL);
    squares(2, 2);
    for (int calls = 0; calls < 8; calls++) {
        pid_t child = fork();
        if (child == 0) {
            squares(calls, 8);
            mp_destroy(profile);
            _exit(0);
        }
        int status;
        CHECK(waitpid(child, &status, 0) == child && status == 0);
    }
    done = 1;
    pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        {"mixed", mixed},   {"approx", mixed}, {"periodic", periodic}, {"fixed", fixed},
        {"culled", culled}, {"tenth", tenth},  {"sampled", sampled},   {"many", many},
        {"exits", exits},   {"waits", waits},  {"killed", killed},     {"forks", forks},
    };
    CHECK(argc >= 3);
    id = argv[argc > 3 ? 3 : 1];
    char *dated = mp_make_report_path(argv[2], id);
    path = strstr(argv[2], ".json") ? argv[2] : dated;
    for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; i++)
        if (strcmp(scenarios[i].name, argv[1]) == 0)
            scenarios[i].run();
    free(dated);
    mp_to_json(profile);
    CHECK(profile && !mp_destroy(profile));
    return 0;
}
