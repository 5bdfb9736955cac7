/* Taking one instance through its steps, from load to close. */
#ifndef CLI_BENCH_INSTANCE_H
#define CLI_BENCH_INSTANCE_H

#include "cli/bench/region_timing.h"
#include "cli/bench/suite.h"

struct outcome {
    enum instance_state state;
    struct verdict verdicts[BENCHMARK_MAX_VARIANTS]; /* when measured */
    /* When failed. */
    enum instance_step step;       /* else STEP_NONE */
    const struct variant *variant; /* NULL if the failure is the whole instance's */
    struct failed_step failure;
};

/* A comparison: what its instances share, and what has come of them. */
struct bench {
    struct suite suite;
    struct gate gate;
    const char *base; /* for scratch folders */
    double timeout_s; /* for steps that have none of their own; 0 for none */
    bool compile_only;
    const char *label; /* may be NULL */
    struct region_timing timing;
    unsigned long keys_used;
    char host[HOST_NAME_MAX + 1];
    int64_t start_ms;
    struct outcome *outcomes; /* one for each instance */
};

bool instance_executes(const struct bench *bench, const struct instance *instance);

/* Leaves no process and no scratch folder, whatever happens. An interrupt counts as a failure. */
void instance_run(struct bench *bench, const struct instance *instance, struct outcome *outcome);

#endif
