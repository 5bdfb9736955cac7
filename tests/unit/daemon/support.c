#include "tests/unit/daemon/support.h"

#include <math.h>
#include <string.h>

#include "daemon/model/jobs/joining/join.h"
#include "daemon/model/jobs/joining/lifecycle.h"

struct model *model;
static uint64_t random_state;

bool is_near(double value, double expected, double tolerance)
{
    if (fabs(value - expected) <= tolerance)
        return true;
    print_error("%.17g is not within %g of %.17g\n", value, tolerance, expected);
    return false;
}

void random_seed(uint64_t seed)
{
    random_state = seed;
}

uint64_t random_below(uint64_t bound)
{
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return (uint64_t)(((unsigned __int128)random_state * bound) >> 64U);
}

struct model *make_model(void)
{
    return model_create(&LIMITS_DEFAULT, "host");
}

int set_up_model(void **state)
{
    (void)state;
    model = make_model();
    return 0;
}

int tear_down_model(void **state)
{
    (void)state;
    model_destroy(model);
    return 0;
}

int try_join(struct model *into, struct joiner joiner, struct stream **out)
{
    int64_t at_ms = joiner.at_ms ? joiner.at_ms : START_MS;
    struct frame_hello hello = {
        .start_ns = at_ms * NS_PER_MS,
        .start_ticks = 1,
        .parent_start_ticks = joiner.parent != 0,
        .parent_pid = joiner.parent,
        .rank = -1,
        .flags = HELLO_SENDS_REGIONS,
    };
    memcpy(hello.id, (uint32_t[]){joiner.pid, joiner.image}, 8);
    memcpy(hello.family, joiner.founder ? (const void *)(uint32_t[]){joiner.founder, 0} : hello.id,
           8);
    struct introduction who = {joiner.uid, joiner.pid, "user",
                               &hello,     "job",      joiner.key ? joiner.key : "",
                               "program",  {.pid = 0}};
    return model_join(into, &who, at_ms, out);
}

struct stream *join(struct model *into, struct joiner joiner)
{
    struct stream *stream = NULL;
    assert_int_equal(try_join(into, joiner, &stream), 0);
    return stream;
}

void finish(struct stream *stream, enum state state, int exit_code, int64_t end_ms)
{
    model_end_process(stream->process,
                      &(struct life){.state = state, .end_ms = end_ms, .exit_code = exit_code});
}

struct event_batch batch_of(struct event *event)
{
    struct event_batch batch = {.count = 1, .present = event->present, .numbers = &event->number};
    for (unsigned field = 0; field < EVENT_FIELDS; field++)
        batch.values[field] = &event->value[field];
    return batch;
}
