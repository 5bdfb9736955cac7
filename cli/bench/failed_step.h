/* Why a step failed, and the end of what it printed. */
#ifndef CLI_BENCH_FAILED_STEP_H
#define CLI_BENCH_FAILED_STEP_H

#include <stdbool.h>
#include <stddef.h>

enum { FAILED_STEP_OUTPUT_BYTES = 8192 };

struct failed_step {
    char cause[768];
    char output[FAILED_STEP_OUTPUT_BYTES + 1]; /* any bytes but NUL */
    bool output_is_cut;
};

/* Sets the cause, and returns `error`. */
__attribute__((format(printf, 3, 4))) int failed_step_set(struct failed_step *failure, int error,
                                                          const char *format, ...);

void failed_step_add_output(struct failed_step *failure, const char *bytes, size_t size);

/* Adds a heading and the last part of a file, unless that is empty. */
void failed_step_add_file(struct failed_step *failure, const char *heading, const char *path);

#endif
