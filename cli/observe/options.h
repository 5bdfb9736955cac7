/* The command lines of `run` and `watch`. */
#ifndef CLI_OBSERVE_OPTIONS_H
#define CLI_OBSERVE_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    SAMPLER_DEFAULT_HZ = 199, /* a prime, so as not to keep step with periodic work */
    SAMPLER_MAX_HZ = 10000,
};

struct options {
    const char *name, *prmon, *output; /* may be NULL */
    int64_t interval_ns, stall_ns;
    int sample_hz; /* 0: no stacks are sampled */
    bool quiet, diagnoses, hides_commands;
    char **command; /* of run */
    pid_t pid;      /* of watch */
};

/* False means to exit with `status`, after help or a complaint. */
bool options_parse(struct options *options, bool watches, int argc, char **argv, int *status);

#endif
