#include "client-lib/memoiprof/MemoiProfiler.h"

#include <errno.h>
#include <millimon.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { NOT_CREATED = 0, CREATED = -1 };

/* MemoiProf takes its options one at a time, so the real profile is created on first use. */
struct mp_profile {
    /* One of the above, or the pid of the process that is creating `memo`. CREATED is released
     * after `memo` is set, and pairs with the acquires in memo_of. */
    _Atomic pid_t state;
    millimon_memo *memo;
    millimon_memo_options options; /* owns its strings */
    millimon_type types[2 * MILLIMON_MEMO_MAX_VALUES];
};

static void restore_errno(const int *saved)
{
    errno = *saved;
}

#define KEEP_ERRNO __attribute__((cleanup(restore_errno), unused)) const int saved_errno = errno

char *mp_make_report_path(const char *dir, const char *id)
{
    KEEP_ERRNO;
    time_t now = time(NULL);
    struct tm local;
    char stamp[32];
    if (!localtime_r(&now, &local) || !strftime(stamp, sizeof stamp, "%Y%m%d_%H%M%S", &local))
        return NULL;
    char *path;
    return asprintf(&path, "%s/%s_%s.json", dir ? dir : ".", stamp, id ? id : "") < 0 ? NULL : path;
}

static void free_call_sites(millimon_memo_options *options)
{
    for (uint32_t i = 0; i < options->call_site_count; i++)
        free((void *)options->call_sites[i]);
    free((void *)options->call_sites);
    options->call_sites = NULL;
    options->call_site_count = 0;
}

MemoiProf *mp_destroy(MemoiProf *profile)
{
    KEEP_ERRNO;
    if (!profile)
        return NULL;
    millimon_memo_destroy(profile->memo);
    free_call_sites(&profile->options);
    free((void *)profile->options.name);
    free((void *)profile->options.signature);
    free((void *)profile->options.path);
    free(profile);
    return NULL;
}

MemoiProf *mp_init(const char *sig, const char *id, const char *path, unsigned inputs,
                   unsigned outputs, ...)
{
    KEEP_ERRNO;
    if (inputs > MILLIMON_MEMO_MAX_VALUES || outputs > MILLIMON_MEMO_MAX_VALUES)
        return NULL;
    MemoiProf *profile = calloc(1, sizeof *profile);
    if (!profile)
        return NULL;
    millimon_memo_options *options = &profile->options;
    *options = (millimon_memo_options){
        .size = sizeof *options,
        .name = strdup(id && *id ? id : "unnamed"),
        .signature = strdup(sig ? sig : ""),
        .path = strdup(path ? path : ""),
        .types = profile->types,
        .inputs = inputs,
        .outputs = outputs,
    };
    bool valid = options->name && options->signature && options->path;
    va_list types;
    va_start(types, outputs);
    for (unsigned i = 0; i < inputs + outputs; i++) {
        unsigned type = va_arg(types, unsigned);
        valid = valid && type <= MP_INT;
        profile->types[i] = (millimon_type)type; /* the numbers are the same */
    }
    va_end(types);
    return valid ? profile : mp_destroy(profile);
}

void mp_set_call_sites(MemoiProf *profile, unsigned count, ...)
{
    KEEP_ERRNO;
    const char **sites = profile && count ? calloc(count, sizeof *sites) : NULL;
    if (!sites)
        return;
    free_call_sites(&profile->options);
    profile->options.call_sites = sites;
    profile->options.call_site_count = count;
    bool copied = true;
    va_list arguments;
    va_start(arguments, count);
    /* MemoiProf's files list them in reverse. */
    while (count-- > 0) {
        const char *site = va_arg(arguments, const char *);
        sites[count] = strdup(site ? site : "");
        copied = copied && sites[count];
    }
    va_end(arguments);
    if (!copied)
        free_call_sites(&profile->options);
}

void mp_set_approx(MemoiProf *profile, ApproxKind kind, unsigned bits)
{
    if (profile)
        profile->options.approximation_bits = kind != MP_APPROX_ON ? 0 : bits < 64 ? bits : 64;
}

/* 0.1f is a little more than a tenth, and would cull an input with exactly a tenth of the calls.
 * Six digits are what a float keeps of the decimal that was meant. */
static double percent_of(float ratio)
{
    double scale = 1e6;
    while (ratio * scale < 1e5)
        scale *= 10;
    /* NOLINTNEXTLINE(bugprone-incorrect-roundings): it is positive */
    return (double)(long)(ratio * scale + 0.5) * 100 / scale;
}

void mp_set_culling(MemoiProf *profile, CullingKind kind, float ratio)
{
    bool on = kind == MP_CULLING_ON && ratio > 0;
    if (profile)
        profile->options.cull_percent = on ? percent_of(ratio < 1 ? ratio : 1) : 0;
}

void mp_set_periodic_reporting(MemoiProf *profile, PeriodicKind kind, int period)
{
    if (profile)
        profile->options.period_calls = kind == MP_PERIODIC_ON && period > 0 ? (uint64_t)period : 0;
}

void mp_set_sampling(MemoiProf *profile, SamplingKind kind, int rate)
{
    if (!profile)
        return;
    profile->options.sampling = kind == MP_SAMPLING_RANDOM  ? MILLIMON_SAMPLING_RANDOM
                                : kind == MP_SAMPLING_FIXED ? MILLIMON_SAMPLING_FIXED
                                                            : MILLIMON_SAMPLING_OFF;
    profile->options.sampling_one_in = rate > 1 ? (uint32_t)rate : 1;
}

/* Not a mutex: a child forked meanwhile sees another's pid, and takes over instead of waiting. */
static millimon_memo *memo_of(MemoiProf *profile)
{
    pid_t state;
    while ((state = atomic_load_explicit(&profile->state, memory_order_acquire)) != CREATED) {
        /* A handler that came here meanwhile, or jumped out, would leave callers waiting. */
        sigset_t all, previous;
        sigfillset(&all);
        pthread_sigmask(SIG_BLOCK, &all, &previous);
        pid_t self = getpid();
        if (state != self && atomic_compare_exchange_strong(&profile->state, &state, self)) {
            millimon_memo_create(&profile->options, &profile->memo);
            atomic_store_explicit(&profile->state, CREATED, memory_order_release);
        } else {
            sched_yield();
        }
        pthread_sigmask(SIG_SETMASK, &previous, NULL);
    }
    return profile->memo;
}

void mp_inc(MemoiProf *profile, ...)
{
    if (!profile)
        return;
    const void *values[2 * MILLIMON_MEMO_MAX_VALUES];
    va_list arguments;
    va_start(arguments, profile);
    for (uint32_t i = 0; i < profile->options.inputs + profile->options.outputs; i++)
        values[i] = va_arg(arguments, const void *);
    va_end(arguments);
    millimon_memo_record(memo_of(profile), values);
}

void mp_to_json(MemoiProf *profile)
{
    if (profile)
        millimon_memo_report(memo_of(profile));
}
