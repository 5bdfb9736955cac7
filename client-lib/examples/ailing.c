/* A program that knows nothing of Millimon, with a fault for millimon run --diagnose to find.
 * Its argument is leak, hang or crash. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { STEP_CPU_MS = 10, LEAK_S = 12, GRID_BYTES = 64 << 20, SCRATCH_BYTES = 1 << 20 };

struct track {
    struct track *next;
    char hits[4000];
};

static struct track *volatile tracks;
static char *volatile grid, *volatile scratch;
static pthread_mutex_t mesh = PTHREAD_MUTEX_INITIALIZER, output = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_hold_one;

static void solve(void)
{
    scratch = malloc(SCRATCH_BYTES); /* allocates most, and frees it all */
    for (clock_t end = clock() + STEP_CPU_MS * (CLOCKS_PER_SEC / 1000); clock() < end;)
        memset(scratch, 1, SCRATCH_BYTES);
    free(scratch);
}

static void remember_track(void)
{
    struct track *track = calloc(1, sizeof *track); /* leaks */
    track->next = tracks;
    tracks = track;
}

static void leak(void)
{
    grid = malloc(GRID_BYTES); /* holds most, and never grows */
    memset(grid, 1, GRID_BYTES);
    struct timespec start, now;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (long kept = 0, ms = 0; ms < LEAK_S * 1000L; solve()) {
        clock_gettime(CLOCK_MONOTONIC, &now);
        ms = (now.tv_sec - start.tv_sec) * 1000 + (now.tv_nsec - start.tv_nsec) / 1000000;
        for (; kept < ms; kept++)
            remember_track();
    }
}

static void *write_results(void *unused)
{
    pthread_mutex_lock(&output);
    pthread_barrier_wait(&both_hold_one);
    pthread_mutex_lock(&mesh); /* waits for refine */
    return unused;
}

static void refine(void)
{
    pthread_t writer;
    pthread_barrier_init(&both_hold_one, NULL, 2);
    pthread_create(&writer, NULL, write_results, NULL);
    pthread_mutex_lock(&mesh);
    pthread_barrier_wait(&both_hold_one);
    pthread_mutex_lock(&output); /* waits for write_results */
    puts("refined");
}

static int first_hit(void)
{
    return tracks->hits[0]; /* follows a null pointer */
}

int main(int argc, char **argv)
{
    const char *fault = argc == 2 ? argv[1] : "";
    if (strcmp(fault, "leak") == 0)
        leak();
    else if (strcmp(fault, "hang") == 0)
        refine();
    else if (strcmp(fault, "crash") == 0)
        printf("%d\n", first_hit());
    else
        return fputs("usage: ailing leak|hang|crash\n", stderr), 2;
    return 0;
}
