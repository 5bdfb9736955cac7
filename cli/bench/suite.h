/* What is to be compared, from a suite file or from plain commands. */
#ifndef CLI_BENCH_SUITE_H
#define CLI_BENCH_SUITE_H

#include <cJSON.h>
#include <limits.h>
#include <stdbool.h>

#include "cli/bench/statistics.h"

enum { NAME_MOST_BYTES = FRAME_MAX_TEXT_BYTES, LIST_MOST = 1024, TIMEOUT_MOST_S = 30 * 86400 };

/* Whatever was not given is NULL or 0. Texts and items belong to the suite's `root`. */
struct step {
    bool present;
    const char *command; /* for the shell; a compile step without one is CMake */
    const cJSON *args, *env;
    double timeout_s;
};

struct variant {
    const char *name, *flags;
    const cJSON *sources;              /* a string, or an array of them */
    const cJSON *args, *env;           /* added to execute's, and to every step's */
    struct step steps[INSTANCE_STEPS]; /* from worker to check */
};

struct instance {
    const char *name, *kernel;
    struct variant *variants; /* either all have an execute step, or none */
    int variant_count;
};

struct suite_path {
    char text[2 * PATH_MAX];
};

struct suite {
    char name[NAME_MOST_BYTES + 1];
    char folder[PATH_MAX];  /* the file's; empty for plain commands, which need no scratch folder */
    struct suite_path base; /* empty unless the file names one */
    int runs, warmup;
    struct instance instances[BENCHMARK_MAX_INSTANCES];
    int instance_count;
    const char *path;
    cJSON *root;
    bool is_refused;
};

/* Returns 0, or a negative errno after saying why on standard error: -EINVAL for a mistake in
 * the file. It needs suite_free either way. */
int suite_read(struct suite *suite, const char *path);
void suite_of_commands(struct suite *suite, const char *const *commands, int count,
                       const char *kernel);
void suite_free(struct suite *suite);

/* A path of the suite file, as seen from the working folder. */
struct suite_path suite_path(const struct suite *suite, const char *path);

#endif
