/* Running a program under the stopwatch. Calls return 0, or a negative errno with its cause. */
#ifndef CLI_BENCH_PROCESS_H
#define CLI_BENCH_PROCESS_H

#include <cJSON.h>
#include <stdbool.h>
#include <sys/types.h>

#include "cli/bench/failed_step.h"
#include "cli/bench/stopwatch.h"

enum { PROCESS_WORDS_MOST = 2100 };

struct variable {
    const char *name, *value; /* a NULL value removes it */
};

struct process_plan {
    const char *const *words; /* up to a NULL */
    const char *folder;       /* NULL for the working folder */
    const char *input;        /* a file for standard input; NULL for none */
    const char *output;       /* a file for standard output; NULL for the failure's `output` */
    double timeout_s;         /* 0 for none */
    /* Changes to the environment, in this order. */
    const char *forget;               /* a prefix of names, or NULL */
    const struct variable *variables; /* up to one without a name */
    const cJSON *environments[2];     /* objects of strings and nulls, or NULL */
};

struct process {
    pid_t pid; /* the stopwatch's; 0 once it is finished */
    int socket, output;
    double timeout_s;
};

int process_start(struct process *process, const struct process_plan *plan,
                  struct failed_step *failure);

/* Whether process_finish would return at once. */
bool process_has_ended(const struct process *process);

/* Asks for its end, without waiting. */
void process_stop(const struct process *process);

/* Waits until the program and all its descendants are gone; an interrupt stops them (-EINTR).
 * Anything but an exit with 0 is a failure. */
int process_finish(struct process *process, struct reading *reading, struct failed_step *failure);

#endif
