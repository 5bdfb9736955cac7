#include "cli/observe/sampler/sampler.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>

#include "cli/observe/cpu/probe.h"
#include "cli/observe/sampler/attach.h"
#include "cli/observe/sampler/hints.h"
#include "cli/observe/sampler/perf.h"
#include "cli/observe/sampler/resolver.h"
#include "cli/observe/sampler/timer.h"
#include "cli/terminal/complain.h"
#include "cli/terminal/format.h"
#include "common/clock.h"

enum {
    BATCH_BYTES = 4 << 20,
    MOST_UNSENT_BYTES = 256 << 10, /* so that bins do not queue up behind stacks */
    LEAST_JUDGED_SAMPLES = 30,     /* fewer than this may go missing by chance */
    PERIODS_PER_READ = 20,         /* a fifth of what a ring holds */
};
#define LONGEST_READ_WAIT_NS (50 * NS_PER_MS)
/* How long the end of a run waits: for names, and for a daemon that takes nothing. */
#define NAMING_PATIENCE_NS (30 * NS_PER_S)
#define DAEMON_PATIENCE_NS (3 * NS_PER_S)

enum stage { STAGE_RUNNING, STAGE_STOPPING, STAGE_COLLECTED, STAGE_NAMED };

struct sampler {
    int hz;
    int64_t period_ns, interval_ns;
    char fallback[160]; /* why the timer is used; empty if it is not */
    int error;          /* of starting */
    char refusal[330];  /* that error in words, if it was the kernel's under `watch` */
    size_t missed_threads;
    int64_t earlier_user_ns; /* the tree's, before sampling began */
    struct rings perf;
    struct timer timer;
    struct collector collector;
    struct resolver resolver;
    pthread_t collecting, naming;
    bool announced;

    pthread_mutex_t lock; /* of what follows */
    pthread_cond_t changed;
    enum stage stage;
    struct stacks outbox;
};

static void destroy(struct sampler *sampler)
{
    rings_close(&sampler->perf);
    timer_close(&sampler->timer);
    stacks_clear(&sampler->outbox);
    resolver_clear(&sampler->resolver);
    collector_close(&sampler->collector);
    pthread_cond_destroy(&sampler->changed);
    pthread_mutex_destroy(&sampler->lock);
    free(sampler);
}

static int open_perf(struct sampler *sampler, pid_t pid)
{
    int error = perf_open(&sampler->perf, SIZE_MAX);
    return error ? error : perf_attach(&sampler->perf, pid, sampler->period_ns, PERF_FROM_EXEC);
}

/* The child's environment depends on the method, so the kernel is tried on this process. */
static int choose_method(struct sampler *sampler)
{
    const char *method = getenv("MILLIMON_SAMPLE_METHOD");
    if (method && strcmp(method, "timer") == 0) {
        snprintf(sampler->fallback, sizeof sampler->fallback, "MILLIMON_SAMPLE_METHOD asks for it");
        return timer_open(&sampler->timer, sampler->period_ns);
    }
    int error = open_perf(sampler, 0);
    rings_close(&sampler->perf);
    if (!error)
        return 0;
    snprintf(sampler->fallback, sizeof sampler->fallback, "the kernel refuses perf events (%s%s)",
             strerror(-error),
             error == -EACCES ? "; sysctl kernel.perf_event_paranoid=2 allows them" : "");
    return timer_open(&sampler->timer, sampler->period_ns);
}

struct sampler *sampler_prepare(const struct options *options)
{
    if (!options->sample_hz)
        return NULL;
    struct sampler *sampler = calloc(1, sizeof *sampler);
    if (!sampler) {
        complain("going on without samples: %s", strerror(ENOMEM));
        return NULL;
    }
    sampler->hz = options->sample_hz;
    sampler->period_ns = NS_PER_S / options->sample_hz;
    sampler->interval_ns = options->interval_ns;
    sampler->resolver.modules = &sampler->collector.modules;
    pthread_mutex_init(&sampler->lock, NULL);
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&sampler->changed, &attributes);
    pthread_condattr_destroy(&attributes);
    /* Nothing can be preloaded into a running process, so `watch` has no choice. */
    if (!(sampler->error = collector_open(&sampler->collector)) && !options->pid)
        sampler->error = choose_method(sampler);
    if (!sampler->error && sampler->fallback[0])
        complain("sampling with a preloaded CPU timer, since %s", sampler->fallback);
    return sampler;
}

static void advance(struct sampler *sampler, enum stage stage)
{
    pthread_mutex_lock(&sampler->lock);
    sampler->stage = stage;
    pthread_cond_broadcast(&sampler->changed);
    pthread_mutex_unlock(&sampler->lock);
}

/* Returns whether the stage was reached within the time. */
static bool await_stage(struct sampler *sampler, enum stage stage, int64_t wait_ns)
{
    int64_t until_ns = clock_now_ns() + wait_ns;
    struct timespec until = {until_ns / NS_PER_S, until_ns % NS_PER_S};
    pthread_mutex_lock(&sampler->lock);
    while (sampler->stage < stage &&
           pthread_cond_timedwait(&sampler->changed, &sampler->lock, &until) == 0)
        continue;
    bool reached = sampler->stage >= stage;
    pthread_mutex_unlock(&sampler->lock);
    return reached;
}

static void *collect(void *context)
{
    struct sampler *sampler = context;
    int64_t wait_ns = min_i64(PERIODS_PER_READ * sampler->period_ns, LONGEST_READ_WAIT_NS);
    for (bool last = false; !last;) {
        /* Timers fire no faster than the kernel's tick, whatever the rate. */
        last = await_stage(sampler, STAGE_STOPPING,
                           sampler->timer.mailbox ? LONGEST_READ_WAIT_NS : wait_ns);
        if (sampler->timer.mailbox)
            timer_read(&sampler->timer, &sampler->collector, last);
        else
            perf_read(&sampler->perf, &sampler->collector);
    }
    advance(sampler, STAGE_COLLECTED);
    return NULL;
}

/* While this waits, the collector goes on summing, so a slow daemon costs no samples. */
static void hand_over(struct sampler *sampler, struct stacks *batch)
{
    pthread_mutex_lock(&sampler->lock);
    while (sampler->outbox.entries)
        pthread_cond_wait(&sampler->changed, &sampler->lock);
    sampler->outbox = *batch;
    pthread_mutex_unlock(&sampler->lock);
    *batch = (struct stacks){0};
}

static void *name(void *context)
{
    struct sampler *sampler = context;
    for (bool last = false; !last;) {
        last = await_stage(sampler, STAGE_COLLECTED, sampler->interval_ns);
        struct stacks raw = collector_take(&sampler->collector), batch = {0};
        for (struct stack *stack; (stack = stacks_pop(&raw)); free(stack)) {
            if (!resolver_add(&sampler->resolver, stack, &batch))
                sampler->collector.lost_weight += stack->weight;
            if (batch.bytes >= BATCH_BYTES || !raw.entries)
                hand_over(sampler, &batch);
        }
    }
    advance(sampler, STAGE_NAMED);
    return NULL;
}

static int start_threads(struct sampler *sampler)
{
    int error = pthread_create(&sampler->collecting, NULL, collect, sampler);
    if (!error && (error = pthread_create(&sampler->naming, NULL, name, sampler))) {
        advance(sampler, STAGE_STOPPING);
        pthread_join(sampler->collecting, NULL);
    }
    return -error;
}

static const char *explain_error(const struct sampler *sampler)
{
    if (sampler->fallback[0] && sampler->error == -ENOENT)
        return TIMER_LIBRARY " is not installed with this program";
    if (sampler->fallback[0] && sampler->error == -EINVAL)
        return "LD_PRELOAD cannot hold the path of " TIMER_LIBRARY ", which has a space or colon";
    return sampler->refusal[0] ? sampler->refusal : strerror(-sampler->error);
}

static void begin(struct sampler *sampler)
{
    /* libdw would ask these servers for debug files. A child has its own copy by now. */
    unsetenv("DEBUGINFOD_URLS");
    if (!sampler->error)
        sampler->error = start_threads(sampler);
    if (sampler->error) {
        rings_close(&sampler->perf);
        complain("going on without samples: %s", explain_error(sampler));
    }
}

void sampler_start(struct sampler *sampler, pid_t child)
{
    if (!sampler)
        return;
    if (!sampler->error && !sampler->timer.mailbox)
        sampler->error = open_perf(sampler, child);
    begin(sampler);
}

void sampler_attach(struct sampler *sampler, struct tree *tree)
{
    if (!sampler)
        return;
    if (!sampler->error)
        sampler->error = attach_tree(&sampler->perf, &sampler->collector, tree, sampler->period_ns,
                                     &sampler->missed_threads);
    sampler->earlier_user_ns = tree->totals.reported.values[USAGE_USER_NS];
    if (sampler->error) {
        struct probe probe;
        probe_explain(&probe, sampler->error);
        snprintf(sampler->refusal, sizeof sampler->refusal, "%s; %s", probe.reason, probe.remedy);
    }
    begin(sampler);
}

static void post_notices(struct sampler *sampler, struct diagnostics_log *diagnostics)
{
    sampler->announced = true;
    if (sampler->error) {
        diagnostics_post(diagnostics, TOPIC_SAMPLE, "no samples: %s", explain_error(sampler));
        return;
    }
    bool by_timer = sampler->timer.mailbox;
    char loss[48] = "", missed[96] = "", hints[sizeof diagnostics->messages[0]];
    uint64_t lost = sampler->collector.lost_weight;
    if (lost)
        snprintf(loss, sizeof loss, "; %" PRIu64 " were lost", lost);
    if (sampler->missed_threads)
        snprintf(missed, sizeof missed,
                 "; up to %zu of the threads are left out, being privileged or just starting",
                 sampler->missed_threads);
    diagnostics_post(diagnostics, TOPIC_SAMPLE_METHOD, by_timer ? "timer" : "perf");
    diagnostics_post(diagnostics, TOPIC_SAMPLE, "%d samples a CPU-second, by %s%s%s%s", sampler->hz,
                     by_timer ? "a preloaded CPU timer, since " : "perf events", sampler->fallback,
                     loss, missed);
    hints_write(&sampler->collector.modules, sampler->collector.weight, hints, sizeof hints);
    if (hints[0])
        diagnostics_post(diagnostics, TOPIC_SAMPLE_HINT, "%s", hints);
}

/* A full backlog would discard other measurements to make room. */
static bool has_room(const struct uplink *uplink)
{
    const struct backlog *backlog = &uplink->backlog;
    return !uplink->socket || (backlog->size < backlog->capacity / 2 &&
                               backlog->size - backlog->sent < MOST_UNSENT_BYTES);
}

/* Returns whether nothing is left for now. Without room, `discards` counts the rest as lost. */
static bool send_outbox(struct sampler *sampler, struct diagnostics_log *diagnostics, bool discards)
{
    pthread_mutex_lock(&sampler->lock);
    bool had_any = sampler->outbox.entries;
    for (struct stack *stack;
         has_room(diagnostics->uplink) && (stack = stacks_pop(&sampler->outbox)); free(stack)) {
        struct frame_sample frame = {.weight = stack->weight, .depth = stack->depth};
        uplink_queue(diagnostics->uplink, FRAME_SAMPLE, &frame, sizeof frame, stack->key,
                     stack->size);
    }
    if (discards)
        sampler->collector.lost_weight += stacks_clear(&sampler->outbox);
    bool is_empty = !sampler->outbox.entries;
    if (had_any && is_empty)
        pthread_cond_broadcast(&sampler->changed);
    pthread_mutex_unlock(&sampler->lock);
    if (!sampler->announced || (had_any && is_empty))
        post_notices(sampler, diagnostics);
    return is_empty;
}

void sampler_send(struct sampler *sampler, struct diagnostics_log *diagnostics)
{
    if (sampler)
        send_outbox(sampler, diagnostics, false);
}

/* False if naming takes too long. */
static bool drain(struct sampler *sampler, struct diagnostics_log *diagnostics)
{
    struct uplink *uplink = diagnostics->uplink;
    int64_t start_ns = clock_now_ns(), room_ns = start_ns;
    for (int64_t now_ns; (now_ns = clock_now_ns()) - start_ns < NAMING_PATIENCE_NS;) {
        bool named = await_stage(sampler, STAGE_NAMED, 2 * NS_PER_MS);
        uplink->read_ns = 0; /* acknowledgements make room */
        uplink_pump(uplink, now_ns);
        if (has_room(uplink))
            room_ns = now_ns;
        bool hopeless = !uplink->connections || now_ns - room_ns > DAEMON_PATIENCE_NS;
        if (send_outbox(sampler, diagnostics, hopeless) && named)
            return true;
        if (named)
            poll(NULL, 0, 2);
    }
    return false;
}

/* Each thread starts a whole period from its first sample, so brief ones never get any. */
static void note_shortfall(struct sampler *sampler, const struct tree *tree,
                           struct diagnostics_log *diagnostics)
{
    int64_t user_ns = tree->totals.reported.values[USAGE_USER_NS] - sampler->earlier_user_ns;
    int64_t due = user_ns / sampler->period_ns;
    int64_t taken = (int64_t)(sampler->collector.weight + sampler->collector.lost_weight);
    if (!sampler->error && !sampler->timer.mailbox && due >= LEAST_JUDGED_SAMPLES &&
        2 * taken < due)
        diagnostics_post(
            diagnostics, TOPIC_SAMPLE_HINT,
            "the samples cover only %d%% of user CPU time; a thread or process that ends within "
            "%s gets none, so try a higher --sample=HZ",
            (int)(100 * taken / due), format_seconds(1.0 / sampler->hz).text);
}

void sampler_finish(struct sampler *sampler, const struct tree *tree,
                    struct diagnostics_log *diagnostics)
{
    if (!sampler)
        return;
    if (!sampler->error) {
        advance(sampler, STAGE_STOPPING);
        if (!drain(sampler, diagnostics)) {
            /* libdw cannot be interrupted, so the threads keep the sampler until the exit. */
            diagnostics_post(diagnostics, TOPIC_SAMPLE_HINT,
                             "the last samples are missing: reading symbols took too long");
            return;
        }
        pthread_join(sampler->collecting, NULL);
        pthread_join(sampler->naming, NULL);
        if (sampler->timer.mailbox && !timer_was_loaded(&sampler->timer))
            diagnostics_post(
                diagnostics, TOPIC_SAMPLE_HINT,
                "no program loaded the timer; static and setuid ones need perf events");
    }
    post_notices(sampler, diagnostics);
    note_shortfall(sampler, tree, diagnostics);
    destroy(sampler);
}
