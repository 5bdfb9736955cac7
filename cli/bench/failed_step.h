/* Why a step failed, and the end of what it printed. */
#ifndef CLI_BENCH_FAILED_STEP_H
#define CLI_BENCH_FAILED_STEP_H

#include <stdbool.h>
#include <stddef.h>

enum { TROUBLE_OUTPUT_BYTES = 8192 };

struct trouble {
    char cause[768];
    char output[TROUBLE_OUTPUT_BYTES + 1]; /* any bytes but NUL */
    bool output_is_cut;
};

/* Sets the cause, and returns `error`. */
__attribute__((format(printf, 3, 4))) int trouble_set(struct trouble *trouble, int error,
                                                      const char *format, ...);

void trouble_clear(struct trouble *trouble);
void trouble_add_output(struct trouble *trouble, const char *bytes, size_t size);

/* Adds a heading and the last part of a file, unless that is empty. */
void trouble_add_file(struct trouble *trouble, const char *heading, const char *path);

#endif
