#ifndef TEST_DAEMON_SUPPORT_H
#define TEST_DAEMON_SUPPORT_H

#include "daemon/model/jobs/model.h"
#include "tests/unit/client/test.h"

/* Not on a round number, so that nothing lines up by luck. */
#define START_MS INT64_C(1700000012345)

/* cmocka's own comparison passes NaN. */
#define assert_near(value, expected, tolerance) assert_true(is_near(value, expected, tolerance))
bool is_near(double value, double expected, double tolerance);

void random_seed(uint64_t seed);
uint64_t random_below(uint64_t bound);

/* Its timeline is CLOCK_MONOTONIC itself. */
struct model *make_model(void);

/* The one under test. A test that is listed WITH_MODEL gets a fresh one. */
extern struct model *model;
int set_up_model(void **state);
int tear_down_model(void **state);
#define WITH_MODEL(test) cmocka_unit_test_setup_teardown(test, set_up_model, tear_down_model)

/* Zero is a fine default for each field but the pid. The pid gives the stream's id. */
struct joiner {
    uint32_t pid, parent, founder, uid, image;
    const char *key;
    int64_t at_ms; /* 0: START_MS */
};

int try_join(struct model *into, struct joiner joiner, struct stream **out);
struct stream *join(struct model *into, struct joiner joiner);
void finish(struct stream *stream, enum state state, int exit_code, int64_t end_ms);

/* A batch that lies in one event. */
struct event_batch batch_of(struct event *event);

#endif
