/* The daemon's flags, each of which can also come from a MILLIMON_* variable. */
#ifndef DAEMON_OPTIONS_H
#define DAEMON_OPTIONS_H

#include <stdbool.h>

#include "daemon/model/jobs/counters.h"

/* Text is NULL where not given. */
struct options {
    const char *socket, *listen, *state_dir, *token_file, *tls_cert, *tls_key, *cors_origin, *ccs;
    uint64_t exit_when_idle; /* seconds; 0: never */
    uint64_t retain_days;
    struct limits limits;
    bool listen_was_typed, ccs_was_typed; /* they are flags, not variables */
};

/* Ends the process once it has printed help or an error. */
void options_parse(struct options *options, int argc, char **argv);

#endif
