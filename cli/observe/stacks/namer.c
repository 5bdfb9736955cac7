#include "cli/observe/stacks/namer.h"

#include <poll.h>

#include "cli/observe/stacks/constructs.h"
#include "cli/observe/stacks/truncation.h"
#include "common/clock.h"

enum {
    BATCH_BYTES = 4 << 20,
    MOST_UNSENT_BYTES = 256 << 10, /* so that bins do not queue up behind stacks */
};
/* How long the end of a run waits: for names, and for a daemon that takes nothing. */
#define NAMING_PATIENCE_NS (30 * NS_PER_S)
#define DAEMON_PATIENCE_NS (3 * NS_PER_S)

void namer_open(struct namer *namer, struct collector *collector, struct uplink *uplink)
{
    namer->collector = collector;
    namer->uplink = uplink;
    namer->resolver.modules = &collector->unwinder.modules;
    pthread_mutex_init(&namer->lock, NULL);
    pthread_cond_init(&namer->changed, NULL);
    /* libdw would ask these servers for debug files. A child has its own copy by now. */
    unsetenv("DEBUGINFOD_URLS");
}

/* False if a file was cut short meanwhile, which leaves the stack without names. */
static bool resolve(struct namer *namer, const struct stack *stack, struct stacks *batch)
{
    resolver_prepare(&namer->resolver);
    if (stack_is_construct(stack))
        constructs_name(&namer->resolver, stack, batch);
    else
        resolver_name(&namer->resolver, stack->key, stack->depth, &namer->named);
    return !truncation_has_struck();
}

static void name_stack(struct namer *namer, const struct stack *stack, struct stacks *batch)
{
    struct named_stack *named = &namer->named;
    uint64_t samples = stack_samples(stack);
    if (!batch->entries)
        resolver_check_files(&namer->resolver);
    if (!resolve(namer, stack, batch)) /* now with what is left of the files */
        resolve(namer, stack, batch);
    if (stack_is_construct(stack))
        return;
    if (named->flaw != FLAW_COUNT)
        modules_at(namer->resolver.modules, stack->key[0])->flawed_weight[named->flaw] += samples;
    namer->cut_weight += named->is_cut ? samples : 0;
    namer->collector->lost_weight += named->depth ? 0 : samples;
    for (size_t i = 0; i < stack->count && named->depth; i++)
        stacks_add(batch, named->calls, named->size, named->depth, stack->weights[i], SIZE_MAX);
}

/* While this waits, the collector goes on summing, so a slow daemon costs no samples. */
static void *name(void *context)
{
    struct namer *namer = context;
    pthread_mutex_lock(&namer->lock);
    for (;;) {
        while (!namer->is_naming || namer->outbox.entries)
            pthread_cond_wait(&namer->changed, &namer->lock);
        pthread_mutex_unlock(&namer->lock);
        struct stacks batch = {0};
        truncation_guard(true);
        for (struct stack *stack; batch.bytes < BATCH_BYTES && (stack = stacks_pop(&namer->inbox));
             stack_free(stack))
            name_stack(namer, stack, &batch);
        truncation_guard(false);
        pthread_mutex_lock(&namer->lock);
        namer->outbox = batch;
        namer->is_naming = namer->inbox.entries;
    }
    return NULL;
}

void namer_take(struct namer *namer)
{
    struct collector *collector = namer->collector;
    pthread_t thread;
    if (namer->is_busy || !collector->stacks.entries)
        return;
    namer->is_started = namer->is_started || (pthread_create(&thread, NULL, name, namer) == 0 &&
                                              pthread_detach(thread) == 0);
    if (!namer->is_started)
        return;
    pthread_mutex_lock(&namer->lock);
    namer->inbox = collector->stacks;
    namer->is_busy = namer->is_naming = true;
    namer->has_sightings = collector->has_sightings;
    collector->stacks = (struct stacks){0};
    collector->has_sightings = false;
    pthread_cond_signal(&namer->changed);
    pthread_mutex_unlock(&namer->lock);
}

/* A full backlog would discard other measurements to make room. */
static bool has_room(const struct uplink *uplink)
{
    const struct backlog *backlog = &uplink->backlog;
    return backlog->size < backlog->capacity / 2 &&
           backlog->size - backlog->sent < MOST_UNSENT_BYTES;
}

static void queue(struct uplink *uplink, const struct stack *stack)
{
    struct {
        struct frame_stack fixed;
        struct frame_weight weights[FRAME_MAX_WEIGHTS];
    } frame = {.fixed.depth = stack->depth};
    if (stack_is_construct(stack)) {
        uplink_queue(uplink, FRAME_PLACE, stack->key, stack->size, NULL, 0);
        return;
    }
    for (size_t first = 0; first < stack->count; first += FRAME_MAX_WEIGHTS) {
        frame.fixed.count = (uint32_t)min_i64((int64_t)(stack->count - first), FRAME_MAX_WEIGHTS);
        size_t size = frame.fixed.count * sizeof *frame.weights;
        memcpy(frame.weights, stack->weights + first, size);
        uplink_queue(uplink, FRAME_STACK, &frame, sizeof frame.fixed + size, stack->key,
                     stack->size);
    }
    struct frame_sample repeat = {
        .weight = stack_samples(stack), .depth = stack->depth, .flags = SAMPLE_IS_REPEAT};
    if (repeat.weight)
        uplink_queue(uplink, FRAME_SAMPLE, &repeat, sizeof repeat, stack->key, stack->size);
}

/* Without room, `discards` counts the rest as lost. */
static bool send_outbox(struct namer *namer, bool discards)
{
    if (!namer->is_busy)
        return false;
    pthread_mutex_lock(&namer->lock);
    for (struct stack *stack;
         (discards || has_room(namer->uplink)) && (stack = stacks_pop(&namer->outbox));
         stack_free(stack)) {
        if (has_room(namer->uplink))
            queue(namer->uplink, stack);
        else
            namer->collector->lost_weight += stack_samples(stack);
    }
    namer->is_busy = namer->is_naming || namer->outbox.entries;
    pthread_cond_signal(&namer->changed);
    pthread_mutex_unlock(&namer->lock);
    uplink_notify(namer->uplink, NOTICE_OLD_DAEMON,
                  "this daemon cannot read stacks, waits or the heap; upgrade millimond");
    return !namer->is_busy;
}

bool namer_send(struct namer *namer)
{
    return send_outbox(namer, false);
}

bool namer_finish(struct namer *namer)
{
    struct uplink *uplink = namer->uplink;
    int64_t start_ns = clock_now_ns(), room_ns = start_ns;
    for (int64_t now_ns; (now_ns = clock_now_ns()) - start_ns < NAMING_PATIENCE_NS;) {
        namer_take(namer);
        if (!namer->is_busy) {
            /* The report may take a while. Until then, nothing need take much memory. */
            if (namer->is_started)
                resolver_clear(&namer->resolver);
            return true;
        }
        poll(NULL, 0, 1);
        uplink->read_ns = 0; /* acknowledgements make room */
        uplink_pump(uplink, now_ns);
        room_ns = has_room(uplink) ? now_ns : room_ns;
        send_outbox(namer, !uplink->connections || now_ns - room_ns > DAEMON_PATIENCE_NS);
    }
    return false;
}
