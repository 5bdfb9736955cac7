#include "client-lib/src/host/settings.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client-lib/src/host/log.h"
#include "proto/sender/identity.h"

enum { MAX_OPTIONS_BYTES = 4096 }; /* a larger size was never initialised */

bool settings_flag(const char *variable_name)
{
    const char *value = identity_variable(variable_name);
    return value && strcmp(value, "0") != 0;
}

/* The caller's header may be older or newer: missing fields are zero, and extra ones ignored. */
static millimon_options widen(const millimon_options *options)
{
    millimon_options known = {0};
    if (options)
        memcpy(&known, options, options->size < sizeof known ? options->size : sizeof known);
    return known;
}

bool settings_options_valid(const millimon_options *options)
{
    return !options ||
           (options->size >= sizeof options->size && options->size <= MAX_OPTIONS_BYTES &&
            options->size % sizeof(uint32_t) == 0 &&
            widen(options).sampling <= MILLIMON_SAMPLING_RANDOM);
}

int settings_absolute_path(char *absolute, size_t size, const char *path)
{
    absolute[0] = '\0';
    if (!path || !path[0])
        return 0;
    if (path[0] != '/' && !getcwd(absolute, size))
        return errno == ERANGE ? -ENAMETOOLONG : -errno;
    size_t used = strlen(absolute);
    int length = snprintf(absolute + used, size - used, "%s%s", used ? "/" : "", path);
    return used + (size_t)length < size ? 0 : -ENAMETOOLONG;
}

int settings_load(struct settings *settings, const millimon_options *options)
{
    millimon_options given = widen(options);
    if (options)
        *settings = (struct settings){.sampler = {given.sampling, given.sampling_one_in, 0, 0}};
    struct sampler *sampler = &settings->sampler;
    *sampler = (struct sampler){sampler->mode, sampler->one_in, sampler_seed(), 0};
    const char *job = identity_job_name(given.job_name);
    if (job && job[0])
        name_from_string(&settings->job, job);
    if (!settings->job.length)
        name_from_string(&settings->job, program_invocation_short_name);

    const char *sampling = identity_variable("MILLIMON_SAMPLING");
    if (sampling && sampler_parse(sampling, &sampler->mode, &sampler->one_in) < 0)
        log_line(0, "ignoring MILLIMON_SAMPLING=%s: use off, fixed:X or random:X", sampling);

    const char *runtime = identity_variable(PATHS_RUNTIME_VARIABLE);
    (void)snprintf(settings->runtime, sizeof settings->runtime, "%s", runtime ? runtime : "");
    const char *path = identity_variable("MILLIMON_SOCKET");
    if (!path)
        path = given.socket_path;
    int error = path ? settings_absolute_path(settings->socket, sizeof settings->socket, path) : 0;
    if (error)
        log_line(error, "cannot use the socket %s", path);
    return error;
}
