/* The kernel's records of when some threads, and all that they start, are on a CPU. */
#ifndef CLI_OBSERVE_CPU_SWITCHES_H
#define CLI_OBSERVE_CPU_SWITCHES_H

#include <stdbool.h>
#include <sys/types.h>

#include "cli/observe/cpu/bins.h"
#include "cli/observe/cpu/rings.h"

/* A negative errno of switches_open: MILLIMON_CPU_METHOD asks for polling. */
#define SWITCHES_DECLINED (-ECANCELED)

struct switches {
    struct rings rings;
    struct change *changes; /* from the last switches_read */
    size_t count, capacity;
    size_t switch_count; /* among them */
};

/* These return 0 or a negative errno. switches_close is needed either way, and may be repeated. */
int switches_open(struct switches *switches);
int switches_attach(struct switches *switches, pid_t tid);
void switches_close(struct switches *switches);

/* Takes the records from before `until_ns`. False if any were lost. */
bool switches_read(struct switches *switches, int64_t until_ns);

#endif
