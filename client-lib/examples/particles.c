/* Monte Carlo transport of neutrons through a layered shield, instrumented with Millimon.
 *
 * Each event is one pulse of the source. The main thread generates its neutrons, a pool of workers
 * follows each until it is absorbed or escapes, and the main thread tallies the outcome. The cross
 * sections have a realistic shape, but are not evaluated data. */
#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <millimon.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MAX_THREADS = 64, MAX_PULSE = 4000, BATCH = 64, LAYERS = 3, ENERGY_GROUPS = 1 << 18 };

#define THERMAL_EV 0.025
#define MAX_EV 2e7

struct options {
    long threads, events, leak_kb, crash_event;
    double seconds;
    bool imbalance;
};

static const struct layer {
    double front_cm, back_cm;
    double mass;           /* of a nucleus, in neutron masses */
    double scatter_per_cm; /* for slow neutrons */
    double absorb_per_cm;  /* for thermal neutrons */
} layers[LAYERS] = {
    {0, 3, 56, 0.9, 0.2},    /* steel */
    {3, 15, 12, 0.4, 0.001}, /* graphite */
    {15, 21, 1, 1.5, 0.02},  /* water */
};

struct cross_section {
    float scatter_per_cm, absorb_per_cm;
};

enum fate { ABSORBED, REFLECTED, TRANSMITTED, FATES };

/* A neutron has its own random numbers, so the result does not depend on the number of threads. */
struct neutron {
    uint64_t random;
    double depth_cm, cosine, energy_ev;
    int layer;
    enum fate fate;
};

struct simulation {
    struct options options;
    struct cross_section table[LAYERS][ENERGY_GROUPS];
    struct neutron pulse[MAX_PULSE];
    long pulse_size;
    int64_t fates[FATES];
    void *leaked; /* a list through each block's first word */
    bool done;
    pthread_barrier_t barrier; /* all threads meet before and after each pulse's transport */
};

struct worker {
    struct simulation *simulation;
    long index;
    pthread_t thread;
};

/* SplitMix64, scaled to lie strictly between 0 and 1. */
static double uniform(uint64_t *state)
{
    uint64_t bits = *state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return ((double)(bits >> 12) + 0.5) * 0x1p-52;
}

static int energy_group(double energy_ev)
{
    return (int)((ENERGY_GROUPS - 1) * log(energy_ev / THERMAL_EV) / log(MAX_EV / THERMAL_EV));
}

static void build_table(struct simulation *simulation)
{
    MILLIMON_SCOPE("build_table");
    for (int group = 0; group < ENERGY_GROUPS; group++) {
        double energy_ev = THERMAL_EV * pow(MAX_EV / THERMAL_EV, group / (ENERGY_GROUPS - 1.0));
        for (int layer = 0; layer < LAYERS; layer++) {
            simulation->table[layer][group] = (struct cross_section){
                (float)(layers[layer].scatter_per_cm / sqrt(1 + energy_ev / 2e5)),
                (float)(layers[layer].absorb_per_cm * sqrt(THERMAL_EV / energy_ev)),
            };
        }
    }
}

/* Elastic scattering, isotropic about the centre of mass. */
static void scatter(struct neutron *neutron)
{
    double mass = layers[neutron->layer].mass;
    double centre = 2 * uniform(&neutron->random) - 1;
    double speed_squared = mass * mass + 2 * mass * centre + 1;
    double turn = (1 + mass * centre) / sqrt(speed_squared);
    double across = sqrt(fabs((1 - turn * turn) * (1 - neutron->cosine * neutron->cosine)));
    neutron->cosine = neutron->cosine * turn + across * cos(2 * M_PI * uniform(&neutron->random));
    neutron->energy_ev = fmax(THERMAL_EV, neutron->energy_ev * speed_squared / pow(mass + 1, 2));
}

static enum fate follow(const struct simulation *simulation, struct neutron *neutron)
{
    while (neutron->layer >= 0 && neutron->layer < LAYERS) {
        const struct layer *layer = &layers[neutron->layer];
        struct cross_section section =
            simulation->table[neutron->layer][energy_group(neutron->energy_ev)];
        double total_per_cm = section.scatter_per_cm + section.absorb_per_cm;
        neutron->depth_cm -= neutron->cosine * log(uniform(&neutron->random)) / total_per_cm;
        if (neutron->depth_cm < layer->front_cm) {
            neutron->depth_cm = layer->front_cm;
            neutron->layer--;
        } else if (neutron->depth_cm > layer->back_cm) {
            neutron->depth_cm = layer->back_cm;
            neutron->layer++;
        } else if (uniform(&neutron->random) * total_per_cm < section.absorb_per_cm) {
            return ABSORBED;
        } else {
            scatter(neutron);
        }
    }
    return neutron->layer < 0 ? REFLECTED : TRANSMITTED;
}

/* Where a worker's share of the pulse starts. An imbalance gives the first three quarters. */
static long share_start(const struct simulation *simulation, long worker)
{
    long size = simulation->pulse_size;
    long threads = simulation->options.threads;
    if (!simulation->options.imbalance || worker == 0 || worker == threads)
        return size * worker / threads;
    return size * 3 / 4 + size / 4 * (worker - 1) / (threads - 1);
}

static void transport(struct simulation *simulation, long start, long end)
{
    MILLIMON_SCOPE("transport");
    for (long batch = start; batch < end; batch += BATCH) {
        MILLIMON_SCOPE("follow_batch");
        for (long i = batch; i < end && i < batch + BATCH; i++)
            simulation->pulse[i].fate = follow(simulation, &simulation->pulse[i]);
    }
}

static void *work(void *argument)
{
    const struct worker *worker = argument;
    struct simulation *simulation = worker->simulation;
    char name[16];
    snprintf(name, sizeof name, "worker-%d", (int)(worker->index % MAX_THREADS));
    pthread_setname_np(pthread_self(), name);
    for (;;) {
        /* Outside every region, so these waits count as idle without being marked. */
        pthread_barrier_wait(&simulation->barrier);
        if (simulation->done)
            return NULL;
        transport(simulation, share_start(simulation, worker->index),
                  share_start(simulation, worker->index + 1));
        pthread_barrier_wait(&simulation->barrier);
    }
}

/* A pulse of random size, with a Maxwellian fission spectrum. */
static void generate(struct simulation *simulation, long event)
{
    MILLIMON_SCOPE("generate");
    uint64_t random = (uint64_t)event;
    simulation->pulse_size = (long)(MAX_PULSE * (0.25 + 0.75 * uniform(&random)));
    for (long i = 0; i < simulation->pulse_size; i++) {
        struct neutron *neutron = &simulation->pulse[i];
        *neutron = (struct neutron){.random = (uint64_t)event << 32 | (uint64_t)i, .cosine = 1};
        double weight = pow(cos(M_PI_2 * uniform(&random)), 2);
        double energy_ev = -1.3e6 * log(uniform(&random));
        energy_ev -= 1.3e6 * weight * log(uniform(&random));
        neutron->energy_ev = fmin(fmax(energy_ev, THERMAL_EV), MAX_EV);
    }
}

static void leak(struct simulation *simulation, size_t bytes)
{
    void **block = malloc(bytes);
    if (!block)
        return;
    memset(block, 1, bytes); /* untouched pages would not be resident */
    *block = simulation->leaked;
    simulation->leaked = block;
}

static void tally(struct simulation *simulation, long event)
{
    MILLIMON_SCOPE("tally");
    for (long i = 0; i < simulation->pulse_size; i++)
        simulation->fates[simulation->pulse[i].fate]++;
    millimon_stat_set("transmitted", simulation->fates[TRANSMITTED]);
    if (simulation->options.leak_kb > 0)
        leak(simulation, (size_t)simulation->options.leak_kb * 1024);
    if (event == simulation->options.crash_event)
        raise(SIGSEGV);
}

static void simulate_event(struct simulation *simulation, long event)
{
    millimon_event((uint64_t)event);
    MILLIMON_SCOPE("event");
    generate(simulation, event);
    /* This wait is inside a region, and would count as busy if it were not marked. */
    millimon_idle_begin();
    pthread_barrier_wait(&simulation->barrier);
    pthread_barrier_wait(&simulation->barrier);
    millimon_idle_end();
    tally(simulation, event);
}

static double now_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static void start_workers(struct simulation *simulation, struct worker *workers)
{
    pthread_barrier_init(&simulation->barrier, NULL, (unsigned)simulation->options.threads + 1);
    for (long i = 0; i < simulation->options.threads; i++) {
        workers[i] = (struct worker){.simulation = simulation, .index = i};
        int error = pthread_create(&workers[i].thread, NULL, work, &workers[i]);
        if (error) {
            fprintf(stderr, "particles: cannot start a thread: %s\n", strerror(error));
            exit(1);
        }
    }
}

static void stop_workers(struct simulation *simulation, const struct worker *workers)
{
    simulation->done = true;
    pthread_barrier_wait(&simulation->barrier);
    for (long i = 0; i < simulation->options.threads; i++)
        pthread_join(workers[i].thread, NULL);
    pthread_barrier_destroy(&simulation->barrier);
}

static const char usage[] =
    "usage: particles [OPTION]...\n"
    "  --threads N    workers, 1 to 64 (default 2)\n"
    "  --events N     stop after N events\n"
    "  --seconds S    stop after S seconds (default 10, unless --events is given)\n"
    "  --leak KB      leak this much memory in each event\n"
    "  --imbalance    give the first worker three quarters of the work\n"
    "  --crash EVENT  die of a segmentation fault in that event; the first is 0\n";

static double parse_number(const char *text, double least, double most)
{
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end || !(value >= least && value <= most)) {
        fprintf(stderr, "particles: '%s' is not a number from %g to %g\n", text, least, most);
        exit(2);
    }
    return value;
}

static struct options parse_options(int argc, char **argv)
{
    static const struct option known[] = {
        {"threads", required_argument, NULL, 't'}, {"events", required_argument, NULL, 'e'},
        {"seconds", required_argument, NULL, 's'}, {"leak", required_argument, NULL, 'l'},
        {"imbalance", no_argument, NULL, 'i'},     {"crash", required_argument, NULL, 'c'},
        {"help", no_argument, NULL, 'h'},          {NULL, 0, NULL, 0},
    };
    struct options options = {.threads = 2, .events = -1, .seconds = -1, .crash_event = -1};
    for (int option; (option = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        switch (option) {
        case 't':
            options.threads = (long)parse_number(optarg, 1, MAX_THREADS);
            break;
        case 'e':
            options.events = (long)parse_number(optarg, 0, 1e9);
            break;
        case 's':
            options.seconds = parse_number(optarg, 0, 1e9);
            break;
        case 'l':
            options.leak_kb = (long)parse_number(optarg, 0, 1e6);
            break;
        case 'i':
            options.imbalance = true;
            break;
        case 'c':
            options.crash_event = (long)parse_number(optarg, 0, 1e9);
            break;
        case 'h':
            fputs(usage, stdout);
            exit(0);
        default:
            fputs(usage, stderr);
            exit(2);
        }
    }
    if (optind < argc) {
        fputs(usage, stderr);
        exit(2);
    }
    if (options.seconds < 0)
        options.seconds = options.events < 0 ? 10 : INFINITY;
    return options;
}

int main(int argc, char **argv)
{
    static struct simulation simulation;
    static struct worker workers[MAX_THREADS];
    simulation.options = parse_options(argc, argv);

    millimon_phase("initialize");
    build_table(&simulation);
    start_workers(&simulation, workers);

    millimon_phase("simulate");
    double deadline_s = now_s() + simulation.options.seconds;
    long event = 0;
    while (event != simulation.options.events && now_s() < deadline_s)
        simulate_event(&simulation, event++);

    millimon_phase("finalize");
    stop_workers(&simulation, workers);
    printf("%ld events: %" PRId64 " neutrons absorbed, %" PRId64 " reflected, %" PRId64
           " transmitted\n",
           event, simulation.fates[ABSORBED], simulation.fates[REFLECTED],
           simulation.fates[TRANSMITTED]);
    return 0;
}
