#include "cli/observe/sampler/sampler.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>

#include "cli/observe/sampler/gaps.h"
#include "cli/observe/sampler/perf.h"
#include "cli/observe/sampler/timer.h"
#include "cli/observe/stacks/resolver.h"
#include "cli/terminal/complain.h"
#include "common/clock.h"

enum {
    BATCH_BYTES = 4 << 20,
    MOST_UNSENT_BYTES = 256 << 10, /* so that bins do not queue up behind stacks */
};
/* How long the end of a run waits: for names, and for a daemon that takes nothing. */
#define NAMING_PATIENCE_NS (30 * NS_PER_S)
#define DAEMON_PATIENCE_NS (3 * NS_PER_S)

enum stage { STAGE_RUNNING, STAGE_STOPPING, STAGE_NAMED };

struct sampler {
    const struct options *options;
    const struct tree *tree;
    struct uplink *uplink;
    int64_t period_ns;
    char fallback[160];    /* why the timer is used; empty if it is not */
    const char *failure;   /* why there are no samples, or NULL */
    char refusal[330];     /* room for that */
    struct totals earlier; /* the tree's, before sampling began */
    struct perf perf;
    struct timer timer;
    struct collector collector;
    struct gaps gaps;
    struct resolver resolver;
    struct named_stack named;
    pthread_t collecting, naming;
    bool announced;

    pthread_mutex_t lock; /* of what follows */
    pthread_cond_t changed;
    enum stage stage;
    struct due due; /* as of the last scan */
    struct stacks outbox;
};

/* The child's environment depends on the method, so the kernel is tried on this process. */
static struct rings_refusal try_perf(void)
{
    const char *method = getenv("MILLIMON_SAMPLE_METHOD");
    if (method && strcmp(method, "timer") == 0)
        return (struct rings_refusal){"MILLIMON_SAMPLE_METHOD asks for it", ""};
    struct cpuset cpus;
    cpuset_open(&cpus, getpid());
    struct rings_refusal refusal = rings_check_size(&cpus, "");
    if (refusal.reason[0] && !(method && strcmp(method, "perf") == 0))
        return refusal;
    int error = perf_probe(&cpus);
    refusal = rings_explain(0);
    if (error)
        snprintf(refusal.reason, sizeof refusal.reason, "the kernel refuses perf events (%s%s)",
                 strerror(-error),
                 error == -EACCES ? "; sysctl kernel.perf_event_paranoid=2 allows them" : "");
    return refusal;
}

static void choose_method(struct sampler *sampler)
{
    snprintf(sampler->fallback, sizeof sampler->fallback, "%s", try_perf().reason);
    if (sampler->fallback[0] &&
        !(sampler->failure = timer_open(&sampler->timer, sampler->period_ns)))
        complain("sampling with a preloaded CPU timer, since %s", sampler->fallback);
}

struct sampler *sampler_prepare(const struct options *options)
{
    static struct sampler sampler;
    if (!options->sample_hz)
        return NULL;
    sampler.options = options;
    sampler.period_ns = NS_PER_S / options->sample_hz;
    sampler.resolver.modules = &sampler.collector.unwinder.modules;
    collector_open(&sampler.collector);
    pthread_mutex_init(&sampler.lock, NULL);
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&sampler.changed, &attributes);
    pthread_condattr_destroy(&attributes);
    /* Nothing can be preloaded into a running process, so `watch` has no choice. */
    if (!options->pid)
        choose_method(&sampler);
    return &sampler;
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
    bool by_timer = sampler->timer.mailbox;
    for (bool last = false; !last;) {
        last = await_stage(sampler, STAGE_STOPPING,
                           by_timer ? TIMER_READ_WAIT_NS : sampler->perf.read_wait_ns);
        pthread_mutex_lock(&sampler->lock);
        struct due due = sampler->due;
        pthread_mutex_unlock(&sampler->lock);
        if (by_timer)
            timer_read(&sampler->timer, &sampler->collector, last);
        else
            rings_read(&sampler->perf.rings, clock_now_ns(), perf_take, &sampler->collector);
        gaps_fill(&sampler->gaps, &sampler->collector, due);
    }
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

static void name_stack(struct sampler *sampler, const struct stack *stack, struct stacks *batch)
{
    struct named_stack *named = &sampler->named;
    if (!batch->entries)
        resolver_check_files(&sampler->resolver);
    resolver_name(&sampler->resolver, stack->key, stack->depth, named);
    if (named->flaw != FLAW_COUNT)
        modules_at(sampler->resolver.modules, stack->key[0])->flawed_weight[named->flaw] +=
            stack->weight;
    if (named->is_cut)
        sampler->gaps.cut += stack->weight;
    if (!named->depth ||
        !stacks_add(batch, named->calls, named->size, named->depth, stack->weight, SIZE_MAX))
        sampler->collector.lost_weight += stack->weight;
}

static void *name(void *context)
{
    struct sampler *sampler = context;
    for (bool last = false; !last;) {
        last = await_stage(sampler, STAGE_STOPPING, sampler->options->interval_ns);
        if (last)
            pthread_join(sampler->collecting, NULL);
        struct stacks raw = collector_take(&sampler->collector), batch = {0};
        for (struct stack *stack; (stack = stacks_pop(&raw)); free(stack)) {
            name_stack(sampler, stack, &batch);
            if (batch.bytes >= BATCH_BYTES || !raw.entries)
                hand_over(sampler, &batch);
        }
    }
    advance(sampler, STAGE_NAMED);
    return NULL;
}

/* These two return why they failed, or NULL. */
static const char *start_threads(struct sampler *sampler)
{
    /* Left alone, this one only idles. */
    int error = pthread_create(&sampler->naming, NULL, name, sampler);
    if (!error)
        error = pthread_create(&sampler->collecting, NULL, collect, sampler);
    return error ? strerror(error) : NULL;
}

static const char *start_perf(struct sampler *sampler, struct tree *tree)
{
    int error = perf_attach(&sampler->perf, tree, sampler->period_ns, &sampler->collector);
    if (tree->adopts)
        return error ? strerror(-error) : NULL;
    sampler->earlier = tree->totals.reported;
    struct rings_refusal words = rings_explain(error);
    snprintf(sampler->refusal, sizeof sampler->refusal, "%s; %s", words.reason, words.remedy);
    return error ? sampler->refusal : NULL;
}

void sampler_start(struct sampler *sampler, struct tree *tree, struct uplink *uplink)
{
    if (!sampler)
        return;
    sampler->tree = tree;
    sampler->uplink = uplink;
    /* libdw would ask these servers for debug files. A child has its own copy by now. */
    unsetenv("DEBUGINFOD_URLS");
    if (!sampler->fallback[0])
        sampler->failure = start_perf(sampler, tree);
    if (sampler->failure || (sampler->failure = start_threads(sampler))) {
        rings_close(&sampler->perf.rings);
        complain("going on without samples: %s", sampler->failure);
        uplink_notify(uplink, "sample", "no samples: %s", sampler->failure);
    }
}

static void post_notices(struct sampler *sampler)
{
    sampler->announced = true;
    bool by_timer = sampler->timer.mailbox;
    char loss[48] = "", missed[96] = "", hints[UPLINK_NOTICE_BYTES];
    uint64_t lost = sampler->collector.lost_weight;
    if (lost)
        snprintf(loss, sizeof loss, "; %" PRIu64 " were lost", lost);
    size_t missed_threads = sampler->perf.rings.refused + sampler->perf.rings.started;
    if (missed_threads)
        snprintf(missed, sizeof missed,
                 "; up to %zu of the threads are left out, being privileged or just starting",
                 missed_threads);
    bool lacks_cpus = !by_timer && sampler->tree->cpuset.count > sampler->perf.rings.cpuset_count;
    uplink_notify(sampler->uplink, NOTICE_SAMPLE_METHOD, by_timer ? "timer" : "perf");
    uplink_notify(
        sampler->uplink, "sample", "%d samples a CPU-second, by %s%s%s%s%s",
        sampler->options->sample_hz, by_timer ? "a preloaded CPU timer, since " : "perf events",
        sampler->fallback, loss, missed,
        lacks_cpus ? "; there are none from the CPUs that the job gained after its start" : "");
    modules_advise(&sampler->collector.unwinder.modules, sampler->collector.weight, hints,
                   sizeof hints);
    if (hints[0])
        uplink_notify(sampler->uplink, "sample_hint", "%s", hints);
    gaps_describe(&sampler->gaps, sampler->collector.weight, sampler->options->sample_hz, by_timer,
                  hints, sizeof hints);
    if (hints[0])
        uplink_notify(sampler->uplink, "sample_gaps", "%s", hints);
}

/* A full backlog would discard other measurements to make room. */
static bool has_room(const struct uplink *uplink)
{
    const struct backlog *backlog = &uplink->backlog;
    return !uplink->socket || (backlog->size < backlog->capacity / 2 &&
                               backlog->size - backlog->sent < MOST_UNSENT_BYTES);
}

/* Returns whether nothing is left for now. Without room, `discards` counts the rest as lost. */
static bool send_outbox(struct sampler *sampler, bool discards)
{
    pthread_mutex_lock(&sampler->lock);
    bool had_any = sampler->outbox.entries;
    for (struct stack *stack;
         (discards || has_room(sampler->uplink)) && (stack = stacks_pop(&sampler->outbox));
         free(stack)) {
        struct frame_sample frame = {.weight = stack->weight, .depth = stack->depth};
        if (has_room(sampler->uplink))
            uplink_queue(sampler->uplink, FRAME_SAMPLE, &frame, sizeof frame, stack->key,
                         stack->size);
        else
            sampler->collector.lost_weight += stack->weight;
    }
    bool is_empty = !sampler->outbox.entries;
    if (had_any && is_empty)
        pthread_cond_broadcast(&sampler->changed);
    pthread_mutex_unlock(&sampler->lock);
    if (!sampler->announced || (had_any && is_empty))
        post_notices(sampler);
    return is_empty;
}

static void update_due(struct sampler *sampler)
{
    const struct totals *now = &sampler->tree->totals.reported, *earlier = &sampler->earlier;
    int64_t all_ns = totals_cpu_ns(now) - totals_cpu_ns(earlier);
    int64_t kernel_ns = sampler->timer.mailbox || sampler->perf.sees_kernel
                            ? 0
                            : now->values[USAGE_SYSTEM_NS] - earlier->values[USAGE_SYSTEM_NS];
    pthread_mutex_lock(&sampler->lock);
    sampler->due = (struct due){(uint64_t)(all_ns / sampler->period_ns),
                                (uint64_t)(kernel_ns / sampler->period_ns)};
    pthread_mutex_unlock(&sampler->lock);
}

void sampler_send(struct sampler *sampler)
{
    if (!sampler || sampler->failure)
        return;
    update_due(sampler);
    send_outbox(sampler, false);
}

/* False if naming takes too long. */
static bool drain(struct sampler *sampler)
{
    struct uplink *uplink = sampler->uplink;
    int64_t start_ns = clock_now_ns(), room_ns = start_ns;
    for (int64_t now_ns; (now_ns = clock_now_ns()) - start_ns < NAMING_PATIENCE_NS;) {
        bool named = await_stage(sampler, STAGE_NAMED, 2 * NS_PER_MS);
        uplink->read_ns = 0; /* acknowledgements make room */
        uplink_pump(uplink, now_ns);
        if (has_room(uplink))
            room_ns = now_ns;
        bool hopeless = !uplink->connections || now_ns - room_ns > DAEMON_PATIENCE_NS;
        if (send_outbox(sampler, hopeless) && named)
            return true;
        if (named)
            poll(NULL, 0, 2);
    }
    return false;
}

void sampler_finish(struct sampler *sampler)
{
    if (!sampler || sampler->failure)
        return;
    update_due(sampler);
    advance(sampler, STAGE_STOPPING);
    if (!drain(sampler)) {
        /* libdw cannot be interrupted, so the threads run until the exit. */
        uplink_notify(sampler->uplink, "sample_hint",
                      "the last samples are missing: reading symbols took too long");
        return;
    }
    pthread_join(sampler->naming, NULL);
    if (sampler->timer.mailbox && !sampler->timer.mailbox->processes)
        uplink_notify(sampler->uplink, "sample_hint",
                      "no program loaded the timer; static and setuid ones need perf events");
    post_notices(sampler);
    /* The report may take a while. Until then, nothing need be sampled or take much memory. */
    rings_close(&sampler->perf.rings);
    resolver_clear(&sampler->resolver);
}
