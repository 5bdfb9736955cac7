/* What the shell is given for a step. Its arguments are the shell's own, "$@". */
#ifndef CLI_BENCH_SCRIPT_H
#define CLI_BENCH_SCRIPT_H

#include <stdbool.h>

/* Whether the command says where its arguments go, or can have them added at its end. */
bool script_takes_arguments(const char *command);

/* A NULL command is CMake. The caller frees the result. */
char *script_write(const char *command, bool has_arguments);

#endif
