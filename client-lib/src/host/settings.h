/* The program's options, overridden by the environment. */
#ifndef CLIENT_HOST_SETTINGS_H
#define CLIENT_HOST_SETTINGS_H

#include "client-lib/include/millimon.h"
#include "client-lib/src/host/names.h"
#include "client-lib/src/host/sampler.h"
#include "proto/sender/paths.h"

/* All zero is the defaults. */
struct settings {
    struct name job;
    char socket[PATHS_SOCKET_BYTES];  /* absolute; empty: the user's, then the system's */
    char runtime[PATHS_SOCKET_BYTES]; /* where the user's may be */
    struct sampler sampler;           /* of events */
};

/* Whether an environment variable is set to anything but "" or "0". */
bool settings_flag(const char *variable_name);

/* The program may change its directory before it uses a path. NULL and "" give "". */
int settings_absolute_path(char *absolute, size_t size, const char *path);

bool settings_options_valid(const millimon_options *options);

/* With NULL `options`, what `settings` holds stays in force: a forked child keeps its parent's.
 * Returns 0, or a negative errno if the socket's path cannot be used. */
int settings_load(struct settings *settings, const millimon_options *options);

#endif
